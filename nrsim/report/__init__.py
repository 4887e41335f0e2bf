"""Figures, from results alone."""
