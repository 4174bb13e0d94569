"""Raw readings in, closed steps out: calibration, limits and the join of streams."""
