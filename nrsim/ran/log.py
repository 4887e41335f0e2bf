"""Structured events, through the standard `nrsim` logger. Nothing shows until a program turns that on."""

import logging

import structlog

logger = logging.getLogger("nrsim")
logger.addHandler(logging.NullHandler())

# Wrapped here, not through structlog.configure, which belongs to the program that imports nrsim.
log = structlog.wrap_logger(
    logger,
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.processors.LogfmtRenderer(key_order=["event", "drop", "slot", "cell", "ue"], drop_missing=True),
    ],
    wrapper_class=structlog.stdlib.BoundLogger,
    context_class=dict,
)


def show_events(level: int) -> None:
    """Send events from `level` up to standard error. For nrsim's own processes: the command line and its workers."""
    logger.setLevel(level)
    logger.handlers = [logging.StreamHandler()]
    logger.propagate = False
