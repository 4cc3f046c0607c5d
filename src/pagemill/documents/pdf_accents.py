"""Compose the accents that TeX and older typesetters draw as glyphs of their own, over or under a letter."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pagemill.documents.pdf_glyphs import WORD_GAP, Glyph, enclosing, gap_between, upright

_COMBINING = {chr(code): chr(code) for code in range(0x300, 0x340)}
# The combining mark that a glyph stands for, by where it is drawn.
_ABOVE = _COMBINING | {
    accent: mark
    for accents, mark in {
        "`ˋ": "\u0300",
        "´ˊ": "\u0301",
        "^ˆ": "\u0302",
        "~˜": "\u0303",
        "¯ˉ": "\u0304",
        "˘": "\u0306",
        "˙": "\u0307",
        "¨": "\u0308",
        "˚°": "\u030a",
        "˝": "\u030b",
        "ˇ": "\u030c",
    }.items()
    for accent in accents
}
_ATTACHED = {"¸": "\u0327", "˛": "\u0328", "\u0327": "\u0327", "\u0328": "\u0328"}
_BELOW = _COMBINING | {
    accent: mark
    for accents, mark in {
        ".˙\u0307": "\u0323",
        "¨\u0308": "\u0324",
        "˚\u030a": "\u0325",
        ",": "\u0326",
        "˘\u0306": "\u032e",
        "¯ˉ\u0304": "\u0331",
    }.items()
    for accent in accents
}
_ACCENTS = _ABOVE.keys() | _ATTACHED.keys() | _BELOW.keys()
_DOTTED = {"ı": "i", "ȷ": "j"}


def compose_accents(glyphs: list[Glyph]) -> list[Glyph]:
    """The glyphs, with each accent that stands on a letter made a combining mark of that letter."""
    marks: dict[int, list[tuple[float, str, Glyph]]] = defaultdict(list)
    used = set()
    boxes = None
    for index, accent in enumerate(glyphs):
        if accent.text not in _ACCENTS or not accent.style.is_painted or accent.ink[1] == accent.ink[3]:
            continue
        near: Iterable[int] = range(max(0, index - 2), min(len(glyphs), index + 3))
        if accent.text not in ".,":
            # Some producers draw a line's accents after all its letters.
            boxes = np.array([glyph.box for glyph in glyphs]) if boxes is None else boxes
            reach = np.add(accent.ink, np.array((-1, -1, 1, 1)) * accent.style.size / 2)
            near = np.flatnonzero(((boxes[:, :2] < reach[2:]) & (boxes[:, 2:] > reach[:2])).all(1)).tolist()
        fits = [(*fit, base) for base in near if (fit := _fit(accent, glyphs[base], abs(base - index) <= 2))]
        if fits:
            _, height, mark, base = min(fits)
            marks[base].append((height, mark, accent))
            used.add(index)
    if not used:
        return glyphs
    kept = {i: _composed(g, marks[i]) if i in marks else g for i, g in enumerate(glyphs) if i not in used}
    for before, index in pairwise(list(kept)):
        if index > before + 1:
            # pdfium takes the moves to and from an accent for spaces.
            glyph = kept[index]
            is_spaced = any(skipped.follows_space for skipped in glyphs[before + 1 : index + 1])
            is_apart = gap_between(glyphs[before], glyphs[index]) > WORD_GAP * glyph.style.size
            kept[index] = replace(glyph, starts_word=is_apart, follows_space=is_spaced and is_apart)
    return list(kept.values())


def _fit(accent: Glyph, letter: Glyph, is_adjacent: bool) -> tuple[float, float, str] | None:
    """How far the accent is from the letter's middle and baseline, and its mark, if it stands on it."""
    if not letter.text.isalpha() or letter.text in _ACCENTS:
        return None
    start, _, end, _ = upright(letter.box, *letter.direction)
    left, top, right, bottom = upright(accent.ink, *letter.direction)
    if not start < (left + right) / 2 < end or (gap_between(letter, accent) == np.inf and not is_adjacent):
        return None
    em = letter.style.size
    height = (letter.baseline - (top + bottom) / 2) / em
    # An accent is raised for a capital or over another accent, but not as far as the line above.
    rise = (letter.baseline - accent.baseline) / em
    _, letter_top, _, letter_bottom = upright(letter.ink, *letter.direction)
    if accent.text in _ATTACHED:
        mark = _ATTACHED[accent.text] if abs(rise) < 0.3 else None
    elif height > 0:
        is_clear = (top + bottom) / 2 < letter_top + (letter_bottom - letter_top) / 4
        mark = _ABOVE.get(accent.text) if is_clear and -0.3 < rise < 0.6 else None
    else:
        mark = _BELOW.get(accent.text) if is_adjacent and top > letter.baseline and height > -0.45 else None
    return (abs(left + right - start - end), abs(height), mark) if mark else None


def _composed(letter: Glyph, marks: list[tuple[float, str, Glyph]]) -> Glyph:
    added = "".join(mark for _, mark, _ in sorted(marks, key=lambda found: found[0]))
    # The accent takes the place of the dot.
    base = _DOTTED.get(letter.text, letter.text) if min(added) <= "\u030c" else letter.text
    return replace(letter, text=base + added, box=enclosing([letter.box, *(a.ink for _, _, a in marks)]))
