"""What every HTTP service shares: credentials, guards against other websites, and errors."""
