"""Logging for every pagemill process: to stderr, and never document text or secrets."""

import logging
import re
import sys

# Control characters but for tab and newline, and the stand-ins for a name's undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Text that a terminal shows rather than obeys."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


class _Stderr(logging.Handler):
    """Looks stderr up for each record, so that lines appear above a live progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(printable(self.format(record)), file=sys.stderr, flush=True)
        except (OSError, ValueError):
            self.handleError(record)


def configure(level: int | str) -> None:
    handler = _Stderr()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("pagemill").setLevel(level)


def current() -> tuple[int]:
    """The arguments of `configure` that make a child process log as this one does."""
    return (logging.getLogger("pagemill").getEffectiveLevel(),)
