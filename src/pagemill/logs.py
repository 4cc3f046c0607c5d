"""Logging for every pagemill process: to stderr, and never document text or secrets."""

import logging
import sys


class _Stderr(logging.Handler):
    """Looks stderr up for each record, so that lines appear above a live progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(self.format(record), file=sys.stderr, flush=True)
        except (OSError, ValueError):
            self.handleError(record)


def configure(level: int = logging.INFO) -> None:
    handler = _Stderr()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("pagemill").setLevel(level)


def current_level() -> int:
    return logging.getLogger("pagemill").getEffectiveLevel()
