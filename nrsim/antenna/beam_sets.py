"""Set B patterns: which beams of a four-row Set A are measured."""

# Per thinning factor, the shift of each row that staggers the measured columns.
_ROW_SHIFTS = {1: (0, 0, 0, 0), 2: (0, 1, 0, 1), 4: (0, 2, 1, 3), 8: (0, 4, 2, 6)}


def staggered_set_b(size: int, set_a: int) -> tuple[int, ...]:
    """`size` of `set_a` beams, in index order, spread evenly over azimuth and zenith."""
    step = set_a // size
    columns = set_a // 4
    return tuple(beam for beam in range(set_a) if (beam % columns + _ROW_SHIFTS[step][beam // columns]) % step == 0)
