"""The reasons to have a page looked at again."""

import math
from collections.abc import Sequence

import numpy as np

from pagemill.ocr.ink import Ink
from pagemill.ocr.scripts import is_jumbled
from pagemill.ocr.words import Phrase
from pagemill.results import Flag

# In line heights. Shorter strips say too little about themselves.
_LONG = 4
# The recognisers are bold: below this mean, one word in five is often wrong.
_USUAL_CONFIDENCE = 0.975


def doubts(phrases: Sequence[Phrase], missed_glyphs: int, ink: Ink, upright: bool) -> tuple[Flag, ...]:
    """Flag a page. `missed_glyphs` counts the letter-like marks on which no line was found."""
    legible = [phrase for phrase in phrases if phrase.words]
    # One steep strip is more often the stitching of a binding than a label.
    unread = (
        sum(0.5 if p.strip.is_steep else 1 for p in phrases if p.unread > 0.5 and p.strip.aspect >= _LONG)
        >= 1
    )
    missed = missed_glyphs >= max(8, 0.01 * ink.glyphs.sum())
    raised: tuple[tuple[Flag, bool], ...] = (
        ("low_confidence", _is_unsure(legible)),
        ("ink_without_text", unread or missed or (not legible and ink.has_picture)),
        ("uncertain_rotation", bool(phrases) and (not upright or _is_partly_inverted(legible))),
        ("unsupported_script", _is_foreign(phrases)),
    )
    return tuple(flag for flag, applies in raised if applies)


def _is_unsure(phrases: Sequence[Phrase]) -> bool:
    if not phrases:
        return False
    lengths = [len(phrase.text) for phrase in phrases]
    mean = float(np.average([phrase.confidence for phrase in phrases], weights=lengths))
    return mean < _USUAL_CONFIDENCE or any(
        phrase.confidence < 0.8 and len(phrase.text) >= 8 for phrase in phrases
    )


def _is_partly_inverted(phrases: Sequence[Phrase]) -> bool:
    inverted = sum(len(phrase.text) for phrase in phrases if math.cos(phrase.strip.angle) < -0.7)
    return 4 * inverted > sum(len(phrase.text) for phrase in phrases)


def _is_foreign(phrases: Sequence[Phrase]) -> bool:
    """Of letters that it does not know, a recogniser either leaves most out or picks any that look alike."""
    lines = [phrase for phrase in phrases if phrase.strip.aspect >= _LONG]
    foreign = [
        line
        for line in lines
        if line.unread > 0.15 or line.confidence < 0.75 or (line.confidence < 0.95 and is_jumbled(line.words))
    ]
    share = sum(line.strip.aspect for line in foreign) / max(sum(line.strip.aspect for line in lines), 1)
    return share > 0.3 or sum(line.unread > 0.5 and line.strip.aspect > 10 for line in foreign) >= 3
