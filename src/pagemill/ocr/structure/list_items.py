"""Finding the rows of a column that begin an item of a list."""

from collections.abc import Sequence

import cv2
import numpy as np

from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.rows import TextRow
from pagemill.ocr.structure.sheet import grown
from pagemill.ocr.structure.wording import has_ended, is_bullet, marker_of

# In grey levels.
_LEAST_CONTRAST = 80


def item_rows(page: LevelPage, rows: Sequence[TextRow]) -> set[TextRow]:
    """Those with a bullet; or with a number or a dash, if the next line hangs or another is like it."""
    unit, found = page.unit, set()
    marked: list[tuple[TextRow, str, bool]] = []
    for last, row, following in zip([None, *rows], rows, [*rows[1:], None], strict=False):
        marker = marker_of(row.text)
        if is_bullet(marker) or (not marker and _has_bullet(page, row)):
            found.add(row)
        elif marker and len(row.text) > len(marker) + 2 and (last is None or _is_fresh(last, row, unit)):
            marked.append((row, _shape(marker), following is not None and _hangs(row, following, unit)))
    for row, shape, hangs in marked:
        alike = sum(shape == own and abs(other.left - row.left) < unit for other, own, _ in marked)
        # A dash opens speech too, and then its next line goes back to the margin.
        is_sure = shape not in "—–o" or any(hangs for _, _, hangs in marked)
        if (hangs and shape != "o") or (alike > 1 and is_sure):
            found.add(row)
    return found


def leaves_item(item: Sequence[TextRow], row: TextRow, opens: bool, unit: float) -> bool:
    """Whether a row is no longer of an item. `opens` says that it would open a paragraph."""
    last = item[-1]
    if len(item) == 1 and row.left > last.left + unit / 2:
        return row.y - last.y > 2.2 * unit
    return opens or (row.left < last.left - unit / 2 and (len(item) > 1 or has_ended(last.text)))


def _is_fresh(last: TextRow, row: TextRow, unit: float) -> bool:
    """Whether a marker is not merely where a sentence happens to break."""
    is_offset = last.right < row.right - 2 * unit or abs(last.left - row.left) > unit / 2
    return is_offset or has_ended(last.text) or bool(marker_of(last.text))


def _hangs(row: TextRow, following: TextRow, unit: float) -> bool:
    is_under = following.y - row.y < 2 * unit and following.right < row.right + 4 * unit
    return is_under and 0.5 * unit < following.left - row.left < 4 * unit


def _shape(marker: str) -> str:
    """What the markers of one list have in common."""
    signs = "".join(sign for sign in marker if not sign.isalnum())
    return signs + "1" * any(map(str.isdigit, marker)) or marker


def _has_bullet(page: LevelPage, row: TextRow) -> bool:
    """Whether a dot or a ring, which gave no character, stands before a row."""
    image, on_words, unit = page.image, page.on_words, page.unit
    if image is None or on_words is None or not row.text[:1].isalnum():
        return False
    area = (row.left - 3.5 * unit, row.y - 0.5 * unit, row.left - 0.15 * unit, row.y + 0.5 * unit)
    crop = image.crop(area)
    if not crop.size:
        return False
    darkest, lightest, _, _ = cv2.minMaxLoc(crop)
    if lightest - darkest < _LEAST_CONTRAST or np.count_nonzero(
        image.crop(grown(area, 0, -0.2 * unit), on_words)
    ):
        return False
    dark = crop < int(darkest + lightest) // 2
    (_, top, width, height), size = cv2.boundingRect(dark.view(np.uint8)), unit * image.scale
    is_dot = 0.2 * size < height < 0.6 * size and abs(height - width) <= 0.15 * size
    is_level = abs(top + (height - 1) / 2 - len(dark) / 2) < 0.2 * size
    enclosed = np.maximum.accumulate(dark, axis=1) & np.maximum.accumulate(dark[:, ::-1], axis=1)[:, ::-1]
    return bool(is_dot and is_level and np.count_nonzero(enclosed) > 0.65 * height * width)
