"""What of the log a user sees. Set it before Beam is imported, which logs too."""

import logging


def configure_logging(verbose: bool, quiet: bool) -> None:
    """Beam logs a traceback for every error that it also raises, so its log is shown only on request."""
    logging.basicConfig(
        level=logging.INFO if verbose else logging.ERROR if quiet else logging.WARNING, format="%(message)s"
    )
    logging.getLogger("apache_beam").setLevel(logging.NOTSET if verbose else logging.CRITICAL)
    (logging.root.removeFilter if verbose else logging.root.addFilter)(_is_not_beams)


def _is_not_beams(record: logging.LogRecord) -> bool:
    return "apache_beam" not in record.pathname
