"""Each bridge's record: its readings by their own times, its dated settings, and commands."""
