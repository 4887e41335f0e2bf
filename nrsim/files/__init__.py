"""Readers of the files that users bring: traces, codebooks, element patterns and ray-traced paths."""
