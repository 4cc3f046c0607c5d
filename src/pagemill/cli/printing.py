"""Results go to stdout, all else to stderr. File names are printed as text, whatever they hold."""

import sys

from pagemill.logs import printable
from pagemill.nouns import plural


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def failed_files_clause(count: int) -> str:
    return f"; {plural(count, 'file')} with failures" if count else ""
