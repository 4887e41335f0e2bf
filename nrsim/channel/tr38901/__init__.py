"""The TR 38.901 stochastic channel, as a source of paths."""
