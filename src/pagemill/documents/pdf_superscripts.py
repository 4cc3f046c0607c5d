"""Write raised figures as Unicode superscripts, so that a footnote mark or an exponent changes no number."""

from dataclasses import replace

from pagemill.documents.pdf_glyphs import WORD_GAP, Glyph, gap_between

_DIGITS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_DIGITS_AND_SIGNS = _DIGITS | str.maketrans("+−-–", "⁺⁻⁻⁻")
# In ems of the text beside them. Word processors raise by a third or more, and TeX by 0.29 or more.
_RISE = 0.2
_REACH = 0.6


def raise_figures(line: list[Glyph]) -> list[Glyph]:
    """The glyphs of one line, with its raised digits and signs replaced."""
    line = list(line)
    base, start = line[0], 1
    # A footnote's own mark comes before the text that it is measured against.
    first = next((i for i, glyph in enumerate(line) if not _is_level(glyph, base)), 0)
    if (
        first
        and _is_smaller(base, line[first])
        and _is_raised(base, line[first], line[first - 1 : first + 1])
    ):
        _replace(line, 0, first)
        base, start = line[first], first + 1
    while start < len(line):
        glyph, end = line[start], start + 1
        if _is_raised(glyph, base, line[start - 1 : start + 1]):
            while end < len(line) and _is_level(line[end], glyph):
                end += 1
            # Text of the same size that goes on for words has merely moved to another baseline.
            if _is_smaller(glyph, base) or not any(g.starts_word for g in line[start + 1 : end]):
                _replace(line, start, end)
            else:
                base = line[end - 1]
        elif not (_is_smaller(glyph, base) and glyph.baseline - base.baseline > 0.05 * base.style.size):
            # A subscript is no measure for what follows it.
            base = glyph
        start = end
    return line


def _is_level(glyph: Glyph, other: Glyph) -> bool:
    return abs(glyph.baseline - other.baseline) < 0.1 * other.style.size


def _is_smaller(glyph: Glyph, base: Glyph) -> bool:
    return glyph.style.size < 0.9 * base.style.size


def _is_raised(glyph: Glyph, base: Glyph, seam: list[Glyph]) -> bool:
    """`seam` is the pair of glyphs between which the baseline changes."""
    em = base.style.size
    # The sizes and baselines of an OCR layer are fitted word by word, and mean nothing.
    if base.baseline - glyph.baseline < _RISE * em or not glyph.style.is_painted:
        return False
    # Beside a drop capital all text is small and high.
    if not 0.4 * em < glyph.style.size < 1.05 * em:
        return False
    return gap_between(*seam) < (_REACH if _is_smaller(glyph, base) else WORD_GAP) * em


def _replace(line: list[Glyph], start: int, end: int) -> None:
    # Letters stay as they are, and so do the signs between them.
    table = _DIGITS if any(glyph.text.isalpha() for glyph in line[start:end]) else _DIGITS_AND_SIGNS
    line[start:end] = (replace(glyph, text=glyph.text.translate(table)) for glyph in line[start:end])
