"""Readings from HTTP, MQTT and watched folders, checked and put onto the log."""
