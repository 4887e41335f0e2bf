"""Presets and example scripts."""
