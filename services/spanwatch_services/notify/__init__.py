"""Telling people: `planner` decides who is due to hear what, and `sender` gets it there."""
