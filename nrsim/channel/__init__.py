"""Layout, propagation paths, and the beam gains that follow from them."""
