"""Join the letters of letter-spaced words, which pdfium takes for a word each.

Such a word has even gaps, narrower than those that end it. The cells of a table keep an even pitch instead,
or line up with those of the next row.
"""

import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import pstdev

from pagemill.documents.pdf_glyphs import WORD_GAP, Glyph, gap_between

# Gaps in ems. Only a long word vouches for letter-spacing beyond the usual.
_TOUCHING = 0.06
_USUAL = 0.5
_WIDEST = 1.05
# The different letters that make a word, and a long one.
_WORD = 3
_LONG_WORD = 5


def join_spaced_letters(glyphs: list[Glyph]) -> list[Glyph]:
    """The glyphs, with `starts_word` and `tracking` set anew in letter-spaced words."""
    # The gap before each glyph, and one after the last.
    gaps = [float("inf"), *(gap_between(a, b) / a.style.size for a, b in pairwise(glyphs)), float("inf")]
    joined = list(glyphs)
    starts = [glyph for glyph, gap in zip(glyphs, gaps, strict=False) if gap > WORD_GAP]
    for stretch in _stretches(glyphs, gaps):
        inner = sorted(gaps[index] for index in stretch[1:])
        tracking = inner[len(inner) // 3]
        is_typed = sum(glyphs[index].follows_space for index in stretch[1:]) > 0.6 * len(inner)
        words = list(_split(glyphs, gaps, stretch, tracking, is_typed))
        longest = max((_distinct_letters([glyphs[i] for i in word]) for word in words), default=0)
        needed = _WORD if tracking <= _USUAL and not is_typed else _LONG_WORD
        if tracking > _WIDEST or longest < needed:
            continue
        # Space characters are believed, unless wider gaps show that they do not end the words.
        if is_typed and sum(len(word) > 1 for word in words) < 2:
            continue
        if _is_table_row([glyphs[index] for word in words for index in word], starts):
            continue
        for word in words:
            for index in word:
                glyph = glyphs[index]
                starts_word = index == word[0] and (glyph.starts_word or gaps[index] > WORD_GAP)
                joined[index] = replace(glyph, starts_word=starts_word, tracking=tracking * glyph.style.size)
    return joined


def _stretches(glyphs: list[Glyph], gaps: list[float]) -> Iterator[range]:
    """Glyphs in a row, none of which touches the next."""
    start = 0
    for end in range(1, len(glyphs) + 1):
        if not _TOUCHING < gaps[end] < 2 * _WIDEST + _USUAL or glyphs[end].is_wide:
            if end - start >= _WORD:
                yield range(start, end)
            start = end


def _split(
    glyphs: list[Glyph], gaps: list[float], stretch: range, tracking: float, is_typed: bool
) -> Iterator[range]:
    """The parts between wider gaps and changes of font, without the ordinary words that they run into."""

    def ends_word(index: int) -> bool:
        before, glyph = glyphs[index - 1], glyphs[index]
        if gaps[index] > tracking + WORD_GAP or (glyph.follows_space and not is_typed):
            return True
        # Accented letters may come from another font, but then their gap is the same.
        return before.style.font != glyph.style.font and abs(gaps[index] - tracking) > _TOUCHING / 2

    def is_attached(index: int) -> bool:
        return gaps[index] <= _TOUCHING and all(g.text[0].isalnum() for g in glyphs[index - 1 : index + 1])

    for start, end in pairwise([stretch.start, *filter(ends_word, stretch[1:]), stretch.stop]):
        word = range(start + is_attached(start), end - is_attached(end))
        letters = _distinct_letters([glyphs[index] for index in word])
        # Gaps as wide as the line's spaces part words of one letter, unless there are too many.
        if len(word) < end - start and letters < _LONG_WORD:
            continue
        # A number or a short word must be spaced no wider than the words beside it.
        if letters >= _WORD or all(gaps[index] < tracking + _TOUCHING / 2 for index in word[1:]):
            yield word


def _distinct_letters(word: list[Glyph]) -> int:
    """0 for a formula, and for a piece of the alphabet."""
    letters = [glyph.text.casefold() for glyph in word if glyph.text[0].isalpha()]
    is_alphabet = all(ord(b[0]) - ord(a[0]) == 1 for a, b in pairwise(letters))
    is_formula = any(unicodedata.category(glyph.text[0]) == "Sm" for glyph in word)
    return 0 if is_alphabet or is_formula else len(set(letters))


def _is_table_row(row: list[Glyph], starts: list[Glyph]) -> bool:
    """`starts` are the glyphs of the page that may begin a cell."""
    em = row[0].style.size

    def stops(glyph: Glyph) -> tuple[float, float, float]:
        return glyph.start, (glyph.start + glyph.end) / 2, glyph.end

    cells = list(map(stops, row))
    gaps = pstdev(b.start - a.end for a, b in pairwise(row))
    pitch = min(pstdev(b[side] - a[side] for a, b in pairwise(cells)) for side in range(3))
    if pitch < 0.01 * em < gaps:
        return True
    others = [stops(glyph) for glyph in starts if 0.6 < abs(glyph.baseline - row[0].baseline) / em < 3]
    return any(
        all(any(abs(cell[side] - other[side]) < 0.03 * em for other in others) for cell in cells)
        for side in range(3)
    )
