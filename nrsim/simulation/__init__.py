"""One drop: its wiring, its physical world, and the observer that scores it."""
