"""Weighs the evidence for changes in the innovations, and says which channels have changed."""
