"""Results go to stdout, all else to stderr. Each call prints one line, whatever a file name holds."""

import sys

from pagemill.logs import one_line
from pagemill.nouns import plural


def say(text: str) -> None:
    print(one_line(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(one_line(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def failed_files_clause(count: int) -> str:
    return f"; {plural(count, 'file')} with failures" if count else ""
