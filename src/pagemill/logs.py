"""Logging for every pagemill process: to stderr, and never document text or secrets."""

import json
import logging
import os
import re
import sys
from datetime import UTC, datetime

# Control characters but for tab and newline, line separators, and the stand-ins for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# pagemill logs no secret itself, but libraries quote the URLs that they fail on.
_URL_PASSWORD = re.compile(r"(://[^\s/:]*:)[^\s/]+@")
_URL_SECRET = re.compile(r"([?&][\w-]*(?:password|token|secret|signature|key)=)[^\s&'\"]+", re.IGNORECASE)
_IDS = ("job", "document", "page", "device")


def printable(text: str) -> str:
    """Text that a terminal shows rather than obeys."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """Printable text in which a newline is escaped too, so that a file name cannot start a line."""
    return printable(text).replace("\n", "\\n")


def _masked(text: str) -> str:
    return _URL_SECRET.sub(r"\1***", _URL_PASSWORD.sub(r"\1***@", text))


class _TextFormatter(logging.Formatter):
    """A record is one line. Only a traceback adds more, and they are indented."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return one_line(_masked(super().formatMessage(record)))

    def format(self, record: logging.LogRecord) -> str:
        return printable(_masked(super().format(record))).replace("\n", "\n  ")


class _Stderr(logging.Handler):
    """Looks stderr up for each record, so that lines appear above a live progress bar."""

    log_format = "text"

    def format(self, record: logging.LogRecord) -> str:
        if self.log_format != "json":
            return super().format(record)
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _masked(record.getMessage()),
        }
        entry |= {name: getattr(record, name) for name in _IDS if hasattr(record, name)}
        if record.exc_info:
            entry["exception"] = _masked(logging.Formatter().formatException(record.exc_info))
        return json.dumps(entry, default=str)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            # One write, so that the lines of processes that share stderr do not mix.
            sys.stderr.write(self.format(record) + "\n")
            sys.stderr.flush()
        except Exception:
            self.handleError(record)


_HANDLER = _Stderr()
_HANDLER.setFormatter(_TextFormatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))


def configure(level: int | str, log_format: str | None = None) -> None:
    """Until the settings are loaded, the format is the environment's."""
    use_format(log_format or os.environ.get("PAGEMILL_LOG_FORMAT", "text"))
    logging.basicConfig(level=logging.WARNING, handlers=[_HANDLER], force=True)
    logging.captureWarnings(True)
    logging.getLogger("pagemill").setLevel(level)


def use_format(log_format: str) -> None:
    _HANDLER.log_format = log_format


def current() -> tuple[int, str]:
    """The arguments of `configure` that make a child process log as this one does."""
    return logging.getLogger("pagemill").getEffectiveLevel(), _HANDLER.log_format
