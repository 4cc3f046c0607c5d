"""A PDF page's own characters, grouped into words and lines."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby

from pagemill.documents.pdf_accents import compose_accents
from pagemill.documents.pdf_glyphs import Glyph, enclosing, upright
from pagemill.documents.pdf_letter_spacing import join_spaced_letters
from pagemill.documents.pdf_right_to_left import as_written, from_the_left
from pagemill.documents.pdf_superscripts import raise_figures
from pagemill.results import Line, Point, Word

# In heights of the line. The spaces of justified text stay below it, the gaps between columns above.
_COLUMN_GAP = 1.25


def to_lines(glyphs: list[Glyph], width: int, height: int) -> tuple[Line, ...]:
    def clamp(x: float, y: float) -> Point:
        return min(max(round(x), 0), width), min(max(round(y), 0), height)

    lines = []
    for run in _join_vertical(_runs(from_the_left(join_spaced_letters(compose_accents(glyphs))))):
        words = []
        for word in _words(raise_figures(run)):
            left, top, right, bottom = enclosing(glyph.box for glyph in word)
            text = unicodedata.normalize("NFC", "".join(glyph.text for glyph in word))
            words.append(Word(text, 1.0, (*clamp(left, top), *clamp(right, bottom))))
        words = as_written(words)
        cos, sin = run[0].direction
        start, top, end, bottom = enclosing(upright(glyph.box, cos, sin) for glyph in run)
        corners = ((start, top), (end, top), (end, bottom), (start, bottom))
        a, b, c, d = (clamp(u * cos - v * sin, u * sin + v * cos) for u, v in corners)
        lines.append(Line(" ".join(word.text for word in words), 1.0, (a, b, c, d), tuple(words)))
    return tuple(lines)


def _runs(glyphs: list[Glyph]) -> Iterator[list[Glyph]]:
    """Split where the text turns, leaves its baseline or jumps a gap."""
    run: list[Glyph] = []
    cos = sin = start = top = end = bottom = 0.0
    for glyph in glyphs:
        u0, v0, u1, v1 = upright(glyph.box, cos, sin)
        if (
            glyph.direction[0] * cos + glyph.direction[1] * sin > 0.99
            and min(v1, bottom) - max(v0, top) >= 0.45 * min(v1 - v0, bottom - top)
            # Measured on both sides, for scripts that run from right to left.
            and max(u0 - end, start - u1) - 2 * glyph.tracking <= _COLUMN_GAP * max(v1 - v0, bottom - top)
        ):
            run.append(glyph)
            start, end = min(start, u0), max(end, u1)
            if v1 - v0 > 0.8 * (bottom - top) or glyph.starts_word:
                top, bottom = v0, v1
            continue
        if run:
            yield run
        run = [glyph]
        cos, sin = glyph.direction
        start, top, end, bottom = upright(glyph.box, cos, sin)
    if run:
        yield run


def _join_vertical(runs: Iterable[list[Glyph]]) -> Iterator[list[Glyph]]:
    """Vertical Chinese and Japanese arrive as single characters, one below the other."""
    for single, group in groupby(runs, lambda run: len(run) == 1 and run[0].is_wide):
        if not single:
            yield from group
            continue
        column: list[Glyph] = []
        for (glyph,) in group:
            if column and not _is_below(glyph, column[-1]):
                yield column
                column = []
            column.append(glyph)
        yield column


def _is_below(glyph: Glyph, above: Glyph) -> bool:
    left, top, _, _ = upright(glyph.box, *above.direction)
    u0, v0, u1, v1 = upright(above.box, *above.direction)
    return abs(left - u0) < 0.7 * (u1 - u0) and 0 < top - v0 < 1.3 * (v1 - v0)


def _words(run: list[Glyph]) -> Iterator[list[Glyph]]:
    word = [run[0]]
    for glyph in run[1:]:
        if _is_apart(word[-1], glyph):
            yield word
            word = []
        word.append(glyph)
    yield word


def _is_apart(before: Glyph, glyph: Glyph) -> bool:
    if not glyph.starts_word and (before.owner == glyph.owner or glyph.tracking):
        return False
    u0, v0, u1, v1 = upright(before.box, *before.direction)
    start, _, end, _ = upright(glyph.box, *before.direction)
    gap = max(start - u1, u0 - end) / (v1 - v0 or 1)
    if before.is_wide and glyph.is_wide:
        # pdfium makes up spaces between characters that are set one by one.
        return glyph.starts_word and gap > 0.15
    return glyph.starts_word or gap > 0.15
