"""A dash that stands alone, which is read as a 1 when its box is taken to lie on its side."""

from collections.abc import Sequence
from dataclasses import replace

from pagemill.results import Line, Word

_STROKES = frozenset("1lI|丨")


def with_lone_dashes(lines: Sequence[Line]) -> list[Line]:
    """Unless other text runs sideways too, as in a turned table, a flat stroke is a dash."""
    if sum(_is_sideways(line) and len(line.text) > 1 for line in lines) > len(lines) / 10:
        return list(lines)
    return [_as_dash(line) if line.text in _STROKES and _is_sideways(line) else line for line in lines]


def _is_sideways(line: Line) -> bool:
    (x0, y0), (x1, y1), _, _ = line.quad
    return abs(y1 - y0) > abs(x1 - x0)


def _as_dash(line: Line) -> Line:
    left, top, right, bottom = box = line.words[0].box
    if right - left < 2 * (bottom - top):
        return line
    quad = (left, top), (right, top), (right, bottom), (left, bottom)
    return replace(line, text="-", quad=quad, words=(Word("-", line.confidence, box),))
