"""How far the work has come, as log records. The command shows those of workers in its own process."""

import logging

LOGGER = logging.getLogger("coterie.progress")


def report_progress(activity: str, done: int = 0, total: int = 0) -> None:
    """Add `done` and `total` to the counts of `activity`."""
    LOGGER.debug("%s: %d more done, %d more to do", activity, done, total)
