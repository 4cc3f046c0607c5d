"""Sentences, errors and paths as HTML that breaks between words, and in a path after a slash."""

import re
from html import escape

from pagemill.logs import printable


def prose(text: str, *, commands: bool = False) -> str:
    """With `commands`, what stands between backticks is code."""
    parts = printable(text).split("`") if commands else [printable(text)]
    marked = (re.sub(r"\S+", lambda word: _word(word[0]), part) for part in parts)
    return "".join(f"<code>{part}</code>" if n % 2 else part for n, part in enumerate(marked))


def _word(word: str) -> str:
    if "-" not in word and "/" not in word:
        return escape(word)
    # A browser would break after a hyphen. It keeps a `whole` on one line, unless no line is long enough.
    parts = (f'<span class="whole">{escape(part)}</span>' for part in re.findall(r"[^/]*/+|[^/]+", word))
    return f'<span class="whole">{"".join(parts)}</span>'
