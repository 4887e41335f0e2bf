"""The largest sizes of a scenario, which also bound users' files. docs/scenarios.md states them."""

MAX_BEAMS = 1024
MAX_SITES = 64
MAX_UES = 100_000
MAX_COORDINATE_M = 20_000
MAX_DURATION_S = 86_400
