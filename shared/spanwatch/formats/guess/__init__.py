"""Propose the keys that a layout leaves unset, or stop and name the one that must be declared."""
