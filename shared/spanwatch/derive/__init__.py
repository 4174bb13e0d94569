"""Measures from fast readings, on plain arrays. `docs/fast-data.md` gives the methods."""
