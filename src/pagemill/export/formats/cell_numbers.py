"""Which cells of a table are numbers beyond doubt, and their values."""

import re
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from pagemill.results import Cell, Region

# A spreadsheet would round a longer number.
_MAX_DIGITS = 15
_SPACES = " \xa0\u2009\u202f'’"
# By decimal mark. A whole part with a leading zero is a code, and fits none.
_NOTATIONS = {
    mark: re.compile(
        rf"(?P<minus>[-−–])?(?=[{mark}]?[0-9])"
        rf"(?P<whole>0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?P<group>[{groups}{_SPACES}])[0-9]{{3}}"
        rf"(?:(?P=group)[0-9]{{3}})*)?(?:[{mark}](?P<fraction>[0-9]+))?(?P<percent>\s?%)?"
    )
    for mark, groups in ((".·", ","), (",", "."))
}
_IP_ADDRESS = re.compile(r"[12][0-9]{2}(\.[12][0-9]{2}){3}")


@dataclass(frozen=True)
class CellNumber:
    """`format` is a spreadsheet's number format that shows as many decimals as were printed."""

    value: Decimal
    format: str


def cell_numbers(table: Region) -> dict[Cell, CellNumber]:
    """Headers stay text. So does "1,234", unless other cells of its column show what a comma means."""
    readings = {cell: _readings(cell.text) for cell in table.cells if not cell.header}
    marks: dict[int, set[str]] = defaultdict(set)
    for cell, found in readings.items():
        if len(found) == 1:
            marks[cell.column] |= found.keys()
    numbers = {}
    for cell, found in readings.items():
        # In a column that shows both notations, a mark may have been misread.
        possible = {found.get(mark) for mark in marks[cell.column] or _NOTATIONS}
        if len(possible) == 1 and (number := possible.pop()):
            numbers[cell] = number
    return numbers


def is_numeral(text: str) -> bool:
    """Whether it is a number in any notation."""
    return bool(_readings(text))


def _readings(text: str) -> dict[str, CellNumber]:
    found = {}
    for mark, notation in _NOTATIONS.items():
        if (match := notation.fullmatch(text.strip())) and not _IP_ADDRESS.fullmatch(text):
            whole, fraction = re.sub("[^0-9]", "", match["whole"] or "0"), match["fraction"] or ""
            if len(whole + fraction) > _MAX_DIGITS:
                continue
            value = Decimal(f"{'-' * bool(match['minus'])}{whole}.{fraction}")
            shown = ("#,##0" if match["group"] else "0") + f".{'0' * len(fraction)}" * bool(fraction)
            found[mark] = (
                CellNumber(value / 100, f"{shown}%") if match["percent"] else CellNumber(value, shown)
            )
    return found
