"""Wiring and running drops, and the observer that holds the ground truth."""
