"""Amber and red limits, checked on every raw reading with no model and no spike screening."""
