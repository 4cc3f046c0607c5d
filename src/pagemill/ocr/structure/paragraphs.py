"""Grouping the rows of a column in blocks, and those in paragraphs, items, headings and formulas."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.pieces import Indices
from pagemill.ocr.structure.rows import TextRow
from pagemill.ocr.structure.sheet import Area, grown
from pagemill.ocr.structure.typeface import Typefaces
from pagemill.ocr.structure.wording import (
    has_equation_number,
    is_bullet,
    is_caption,
    is_formula,
    is_note,
    marker_of,
    section_depth,
    word_share,
)

Margins = tuple[float, float]


def blocks_of(
    page: LevelPage, pieces: Indices, rows: Sequence[TextRow], floats: Sequence[Area]
) -> list[list[TextRow]]:
    """Part rows at blanks, rules, tables and figures, and where the size of the type leaps."""
    if not rows:
        return []
    rules, unit = page.pieces.rules, page.unit
    pitch = float(np.median(np.diff([row.y for row in rows]))) if len(rows) > 3 else 1.5 * unit
    # Between tables and figures, rows are too far apart to show their leading.
    pitch = 1.5 * unit if pitch > 3 * unit else pitch
    is_prose = page.pieces.prose[pieces].mean() > 0.5
    blocks = [[rows[0]]]
    for last, row in pairwise(rows):
        small, large = sorted((row.height, last.height))
        apart = row.y - last.y > max(1.6 * pitch, 1.6 * small)
        under = (rules.left < row.left + small) & (rules.right > row.right - small)
        ruled_off = is_prose and (under & (rules.y > last.y + 0.7 * small) & (rules.y < row.y)).any()
        interrupted = any(
            last.y < top and bottom < row.y and left < row.right and row.left < right
            for left, top, right, bottom in floats
        )
        if apart or ruled_off or interrupted or large > 1.6 * max(small, unit):
            blocks.append([])
        blocks[-1].append(row)
    return blocks


class Paragraphs:
    def __init__(self, page: LevelPage, faces: Typefaces) -> None:
        self._page, self._faces, self._unit = page, faces, page.unit

    def of(self, blocks: Sequence[Sequence[TextRow]]) -> list[Part]:
        """The parts of one column. Formulas and items of lists have their kinds already."""
        rows = [row for block in blocks for row in block]
        if not rows:
            return []
        margins = self._margins(rows)
        formulas = self._formula_rows(rows, margins)
        items = self._item_rows(rows, formulas)
        parts: list[Part] = []
        for block in blocks:
            identity, groups = object(), [[block[0]]]
            for (last, row), opens in zip(pairwise(block), _openings(block), strict=True):
                if row in formulas or last in formulas:
                    opens = (row in formulas) != (last in formulas)
                elif row in items or self._changes_part(groups[-1], row, margins):
                    opens = True
                elif groups[-1][0] in items:
                    opens = self._leaves_item(groups[-1], row, opens)
                if opens:
                    groups.append([])
                groups[-1].append(row)
            for group in groups:
                part = Part.of(group, identity, margins)
                part.kind = (
                    "formula" if group[0] in formulas else "list_item" if group[0] in items else part.kind
                )
                if (
                    parts
                    and part.kind == parts[-1].kind == "formula"
                    and part.area[1] - parts[-1].area[3] < self._unit
                ):
                    part = Part.of([*parts[-1].rows, *group], parts.pop().block, margins)
                    part.kind = "formula"
                parts.append(part)
        return parts

    def _margins(self, rows: Sequence[TextRow]) -> Margins:
        """Those of the column's long lines; or those of the page, for a title above its columns."""
        pieces = self._page.pieces
        long = [row for row in rows if pieces.prose[list(row.pieces)].any()]
        if len(long) >= 4:
            return float(np.quantile([r.left for r in long], 0.15)), float(
                np.quantile([r.right for r in long], 0.85)
            )
        left, right = min(row.left for row in rows), max(row.right for row in rows)
        near = (pieces.right > left) & (pieces.left < right)
        return float(pieces.left[near].min(initial=left)), float(pieces.right[near].max(initial=right))

    def _formula_rows(self, rows: Sequence[TextRow], margins: Margins) -> set[TextRow]:
        """Lines of signs that are set off from the margin, and the scraps of their fractions and limits."""
        unit = self._unit
        loose = [
            word_share(row.text) < 0.4
            and (row.left > margins[0] + 1.5 * unit or has_equation_number(row.text))
            for row in rows
        ]
        found = {
            row
            for row, is_loose in zip(rows, loose, strict=True)
            if is_loose
            and is_formula(row.text)
            and (
                row.right < margins[1] - unit
                or has_equation_number(row.text)
                or row.left > margins[0] + 4 * unit
            )
        }
        for order in (list(zip(rows, loose, strict=True)), list(zip(rows, loose, strict=True))[::-1]):
            for (last, _), (row, is_loose) in pairwise(order):
                if (
                    last in found
                    and is_loose
                    and abs(row.y - last.y) < unit + (row.height + last.height) / 2
                    and not row.text.isupper()
                ):
                    found.add(row)
        return found

    def _item_rows(self, rows: Sequence[TextRow], formulas: set[TextRow]) -> set[TextRow]:
        """Rows with a bullet; and those with a number or a dash, if another has one in the same place."""
        found: set[TextRow] = set()
        marked: list[tuple[TextRow, str, bool]] = []
        for index, row in enumerate(rows):
            if row in formulas:
                continue
            marker, last, following = (
                marker_of(row.text),
                rows[index - 1],
                rows[min(index + 1, len(rows) - 1)],
            )
            if is_bullet(marker) or (not marker and self._has_bullet(row)):
                found.add(row)
            elif marker and len(row.text) > len(marker) + 2:
                is_fresh = (
                    not index
                    or _has_ended(last.text)
                    or last.right < row.right - 2 * self._unit
                    or abs(last.left - row.left) > self._unit / 2
                    or bool(marker_of(last.text))
                )
                hangs = (
                    0.5 < (following.left - row.left) / self._unit < 4
                    and following.y - row.y < 2 * self._unit
                    and following.right < row.right + 4 * self._unit
                )
                if is_fresh:
                    marked.append((row, _shape(marker), hangs))
        for row, shape, hangs in marked:
            alike = sum(shape == own and abs(other.left - row.left) < self._unit for other, own, _ in marked)
            # A dash opens speech too, and then its next line goes back to the margin.
            if (hangs and shape != "o") or (
                alike > 1 and (shape not in "—–o" or any(h for _, _, h in marked))
            ):
                found.add(row)
        return found

    def _has_bullet(self, row: TextRow) -> bool:
        """Whether a solid dot, which gave no character, stands before a row."""
        image, on_words, unit = self._page.image, self._page.on_words, self._unit
        if image is None or on_words is None or not row.text[:1].isalnum():
            return False
        area = (row.left - 3.5 * unit, row.y - 0.5 * unit, row.left - 0.15 * unit, row.y + 0.5 * unit)
        crop = image.crop(area)
        if (
            not crop.size
            or int(crop.max()) - int(crop.min()) < 80
            or image.crop(grown(area, 0, -0.2 * unit), on_words).any()
        ):
            return False
        dark = crop < (int(crop.max()) + int(crop.min())) // 2
        down, across = np.flatnonzero(dark.any(axis=1)), np.flatnonzero(dark.any(axis=0))
        height, width, size = np.ptp(down) + 1, np.ptp(across) + 1, unit * image.scale
        is_dot = 0.2 * size < height < 0.6 * size and abs(height - width) <= 0.15 * size
        return bool(
            is_dot and dark.sum() > 0.65 * height * width and abs(down.mean() - len(dark) / 2) < 0.2 * size
        )

    def _leaves_item(self, item: Sequence[TextRow], row: TextRow, opens: bool) -> bool:
        last = item[-1]
        if len(item) == 1 and row.left > last.left + self._unit / 2:
            return row.y - last.y > 2.2 * self._unit
        return opens or (row.left < last.left - self._unit / 2 and (len(item) > 1 or _has_ended(last.text)))

    def _changes_part(self, group: Sequence[TextRow], row: TextRow, margins: Margins) -> bool:
        """Whether a row begins a caption or a heading, or is the first after one."""
        last, unit = group[-1], self._unit
        is_cut_short = last.right < margins[1] - 3 * unit
        if is_caption(row.text) or is_note(row.text):
            return is_cut_short or _has_ended(last.text) or self._faces.of(row).is_small
        if row.text[:1].islower() and (
            not is_cut_short or len(group) > 1 or last.left > margins[0] + 2 * unit
        ):
            return False
        before, face = self._faces.of(*group[-3:]), self._faces.of(row)
        if (
            max(before.size, face.size) > 1.13 * min(before.size, face.size)
            and min(len(last.text), len(row.text)) > 5
        ):
            return is_cut_short or _has_ended(last.text) or len(group) <= 2
        if is_caption(group[0].text) and len(group) == 1:
            return False
        is_lighter = before.is_bold and before.weight > 1.2 * face.weight
        if len(group) <= 3 and (
            is_lighter
            or (is_cut_short and (before.is_italic > face.is_italic or before.is_capitals > face.is_capitals))
        ):
            return is_cut_short or len(group) <= 2
        is_bolder = face.is_bold and face.weight > 1.2 * before.weight
        stands_out = is_bolder or face.is_italic > before.is_italic or face.is_capitals > before.is_capitals
        is_short = row.right < margins[1] - 3 * unit
        return (
            stands_out
            and (_has_ended(last.text) or is_cut_short)
            and (is_bolder or (is_short and bool(section_depth(row.text) or face.is_capitals)))
        )


def _shape(marker: str) -> str:
    """What the markers of one list have in common."""
    return (
        "".join(sign for sign in marker if not sign.isalnum()) + ("1" * any(map(str.isdigit, marker)))
        or marker
    )


def _has_ended(text: str) -> bool:
    return text.rstrip("\"'”’»)」』⁰¹²³⁴⁵⁶⁷⁸⁹").endswith(tuple(".!?:。！？"))


def _openings(block: Sequence[TextRow]) -> Iterator[bool]:
    """Whether each row but the first opens a paragraph: after extra leading or a short line, or by its indent."""
    if len(block) < 2:
        return
    unit = float(np.median([row.height for row in block]))
    pitch = float(np.median(np.diff([row.y for row in block])))
    for index, row in enumerate(block[1:], 1):
        last, following = block[index - 1], block[min(index + 1, len(block) - 1)]
        margin = max(other.right for other in block[max(0, index - 3) : index + 2])
        indented = row.left > last.left + 0.7 * unit and (
            following is row or following.left < row.left - 0.7 * unit
        )
        short = last.right < margin - 3 * unit and not row.text[:1].islower()
        yield row.y - last.y > 1.35 * pitch or (_has_ended(last.text) and (indented or short))
