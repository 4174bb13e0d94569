"""Which readings can be believed, and alerts about the sensors that cannot."""
