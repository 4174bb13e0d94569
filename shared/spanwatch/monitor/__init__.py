"""The monitor and its stages, in order: align, limits, screening, predict, detect, incidents."""
