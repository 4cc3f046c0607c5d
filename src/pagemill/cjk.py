"""Chinese and Japanese characters, which are wide and are written without spaces."""

import re

_WIDE = re.compile("[\u2e80-\u30ff\u31f0-\u9fff\uf900-\ufaff\ufe10-\ufe4f\uff00-\uffef\U00020000-\U0003ffff]")


def is_cjk(character: str) -> bool:
    """Whether it is a Chinese or Japanese character or mark, between which no spaces are written."""
    return _WIDE.match(character) is not None


def count_cjk(text: str) -> int:
    return 0 if text.isascii() else len(_WIDE.findall(text))


def mostly_cjk(text: str) -> bool:
    return 2 * count_cjk(text) > len(text)
