"""The reasons to have a page looked at again."""

from collections.abc import Sequence

import numpy as np

from pagemill.ocr.detection.ink import Ink
from pagemill.ocr.recognition.words import LineWords
from pagemill.ocr.scripts import is_jumbled
from pagemill.ocr.structure.order import Arrangement
from pagemill.results import Flag

# In line heights. Shorter boxes say too little about themselves.
_LONG = 4
# The recognisers are bold: below this mean, one word in five is often wrong.
_USUAL_CONFIDENCE = 0.975


def page_flags(
    lines: Sequence[LineWords], missed_glyphs: int, ink: Ink, upright: bool, order: Arrangement
) -> tuple[Flag, ...]:
    """Flag a page. `missed_glyphs` counts the letter-like marks on which no line was found."""
    legible = [line for line in lines if line.words]
    # One steep box is more often the stitching of a binding than a label.
    unread = (
        sum(0.5 if p.line_box.is_steep else 1 for p in lines if p.unread > 0.5 and p.line_box.aspect >= _LONG)
        >= 1
    )
    missed = missed_glyphs >= max(8, 0.01 * ink.glyphs.sum())
    raised: tuple[tuple[Flag, bool], ...] = (
        ("low_confidence", _is_unsure(legible)),
        ("ink_without_text", unread or missed or (not legible and ink.has_picture)),
        ("uncertain_rotation", bool(lines) and (not upright or _is_partly_inverted(legible))),
        ("unsupported_script", is_foreign(lines)),
        ("uncertain_order", not order.is_certain),
        ("uncertain_table", not order.are_tables_certain),
        ("unsupported_characters", any(line.omissions for line in legible)),
    )
    return tuple(flag for flag, applies in raised if applies)


def _is_unsure(lines: Sequence[LineWords]) -> bool:
    if not lines:
        return False
    lengths = [len(line.text) for line in lines]
    mean = float(np.average([line.confidence for line in lines], weights=lengths))
    return mean < _USUAL_CONFIDENCE or any(line.confidence < 0.8 and len(line.text) >= 8 for line in lines)


def _is_partly_inverted(lines: Sequence[LineWords]) -> bool:
    inverted = sum(len(line.text) for line in lines if line.line_box.is_inverted)
    return 4 * inverted > sum(len(line.text) for line in lines)


def foreign_lines(lines: Sequence[LineWords]) -> list[LineWords]:
    """Of letters that it does not know, a recogniser either leaves most out or picks any that look alike."""
    long = [line for line in lines if line.line_box.aspect >= _LONG]
    return [
        line
        for line in long
        if line.unread > 0.15 or line.confidence < 0.75 or (line.confidence < 0.95 and is_jumbled(line.words))
    ]


def is_foreign(lines: Sequence[LineWords]) -> bool:
    foreign = foreign_lines(lines)
    length = sum(line.line_box.aspect for line in lines if line.line_box.aspect >= _LONG)
    share = sum(line.line_box.aspect for line in foreign) / max(length, 1)
    return share > 0.3 or sum(line.unread > 0.5 and line.line_box.aspect > 10 for line in foreign) >= 3
