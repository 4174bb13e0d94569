"""Opens, merges and closes the alerts on the structure and its traffic."""
