"""The largest sizes of a scenario, which also bound users' files. docs/scenarios.md states them."""

MAX_BEAMS, MAX_SITES, MAX_UES = 1024, 64, 100_000
MAX_COORDINATE_M, MAX_DURATION_S = 20_000, 86_400
