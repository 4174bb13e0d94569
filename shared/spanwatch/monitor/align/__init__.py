"""Raw readings in, closed steps out: calibration, and the join of streams."""
