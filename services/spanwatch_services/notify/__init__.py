"""Telling people: `planner` decides who is due to hear what, and `delivery` sends it."""
