"""Open a snapshot of version 1: keep what it had recorded, and refit what it had fitted."""
