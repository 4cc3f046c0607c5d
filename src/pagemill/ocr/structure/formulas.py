"""Finding display formulas among the rows of a column."""

from collections.abc import Sequence
from itertools import pairwise

from pagemill.ocr.structure.parts import Margins
from pagemill.ocr.structure.rows import TextRow
from pagemill.ocr.structure.wording import has_equation_number, is_formula, word_share


def formula_rows(rows: Sequence[TextRow], margins: Margins, unit: float) -> set[TextRow]:
    """Lines of signs that are set off from the margins, and the scraps of their fractions and limits."""
    left, right = margins
    loose, found = set(), set()
    for row in rows:
        is_numbered = has_equation_number(row.text)
        if (is_numbered or row.left > left + 1.5 * unit) and word_share(row.text) < 0.4:
            loose.add(row)
            if is_formula(row.text) and (
                is_numbered or row.right < right - unit or row.left > left + 4 * unit
            ):
                found.add(row)
    for last, row in (*pairwise(rows), *pairwise(reversed(rows))):
        is_next = abs(row.y - last.y) < unit + (row.height + last.height) / 2
        if last in found and row in loose and is_next and not row.text.isupper():
            found.add(row)
    return found
