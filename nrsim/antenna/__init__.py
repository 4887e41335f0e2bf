"""Elements, arrays, codebooks and beam sets."""
