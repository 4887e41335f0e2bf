"""The parts of `universal_recipe`: the `worlds`, the `lessons` drawn from them, the `network` and its `card`."""
