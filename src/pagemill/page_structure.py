"""What follows from a page's ordered lines alone: their ids, scripts and directions, and its paragraphs."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from fontTools import unicodedata

from pagemill.results import Box, Direction, Line, Page, Region, Word

_NO_SCRIPT = "Zyyy"
# Writing systems that mix in Han characters, by the script that gives them away.
_MIXED = {"Hira": "Jpan", "Kana": "Jpan", "Hang": "Kore"}
# Anything but the first blocks of Latin letters and general punctuation. The micro sign is of no script.
_BEYOND_LATIN = re.compile("[^\x00-\xb4\xb6-\u024f\u2000-\u206f]")
_script_of_letter = lru_cache(maxsize=None)(unicodedata.script)


def with_structure(page: Page) -> Page:
    """The page with its lines labelled; and if it has no regions yet, with one for each paragraph."""
    lines = tuple(labelled(line, line_id(index), page.rotation) for index, line in enumerate(page.lines))
    paragraphs = (list(group) for _, group in groupby(lines, lambda line: (line.block, line.paragraph)))
    regions = (Region("paragraph", bounds(group), tuple(line.id for line in group)) for group in paragraphs)
    return replace(page, lines=lines, regions=page.regions or tuple(regions))


def line_id(index: int) -> str:
    """The id that a page's line gets when it is read."""
    return f"l{index + 1}"


def script_of(text: str) -> str:
    """The ISO 15924 code of most of the letters, or Zyyy if there are none."""
    if text.isascii() or not _BEYOND_LATIN.search(text):
        return "Latn" if any(map(str.isalpha, text)) else _NO_SCRIPT
    if not (letters := "".join(filter(str.isalpha, text))):
        return _NO_SCRIPT
    counts = Counter(_MIXED.get(script, script) for script in map(_script_of_letter, letters))
    for mixed in counts.keys() & _MIXED.values():
        counts[mixed] += counts.pop("Hani", 0)
    return str(counts.most_common(1)[0][0])


def labelled(line: Line, name: str, rotation: int) -> Line:
    """The line with an id, and with its script and direction."""
    script = script_of(line.text)
    direction: Direction = "ltr"
    if script in ("Hani", "Jpan", "Kore"):
        (x0, y0), (x1, y1), _, _ = line.quad
        runs_down = math.sin(math.atan2(y1 - y0, x1 - x0) + math.radians(rotation)) > math.sqrt(0.5)
        direction = "ttb" if runs_down else "ltr"
    elif unicodedata.script_horizontal_direction(script, "LTR") == "RTL":
        direction = "rtl"
    return Line(
        line.text, line.confidence, line.quad, line.words, line.block, line.paragraph, name, script, direction
    )


def in_page_order(line: Line) -> Line:
    """With its words in the order in which they stand along it, whatever their script."""
    (ax, ay), (bx, by), _, _ = line.quad

    def place(word: Word) -> int:
        left, top, right, bottom = word.box
        return (left + right) * (bx - ax) + (top + bottom) * (by - ay)

    return with_words_in_order(line, sorted(line.words, key=place))


def with_words_in_order(line: Line, words: Sequence[Word]) -> Line:
    if tuple(words) == line.words:
        return line
    return replace(line, text=" ".join(word.text for word in words), words=tuple(words))


def bounds(lines: Iterable[Line]) -> Box:
    """The box around lines and their words. A skewed line's words reach beyond its corners."""
    lines = list(lines)
    xs, ys = zip(*[point for line in lines for point in line.quad], strict=True)
    return union([(min(xs), min(ys), max(xs), max(ys))] + [word.box for line in lines for word in line.words])


def union(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
