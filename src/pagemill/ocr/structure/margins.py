"""What stands in a page's margins: running heads and feet, page numbers and marginal notes.

Markdown leaves running lines out, so one page must show them clearly. Its neighbours may show more.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.rows import TextRow, make_row
from pagemill.ocr.structure.ruling import covered
from pagemill.ocr.structure.typeface import Typefaces
from pagemill.ocr.structure.wording import has_footnote_mark, is_page_number, section_depth
from pagemill.results import RegionKind

# The share of a page's height within which running lines stand.
_MARGIN = 0.16
_FEWEST_LINES = 8


def with_running_lines(page: LevelPage, faces: Typefaces, parts: list[Part]) -> list[Part]:
    if sum(len(part.lines) for part in parts) < _FEWEST_LINES:
        return parts
    return _marked(page, faces, _marked(page, faces, parts, "page_header", -1), "page_footer", 1)


def _marked(
    page: LevelPage, faces: Typefaces, parts: list[Part], kind: RegionKind, outward: int
) -> list[Part]:
    """Look at the outermost line: the first for an `outward` of -1, and the last for 1."""
    _, top, _, bottom = page.frame.page_area
    rows = [row for part in parts if part.kind in ("paragraph", "list_item") for row in part.rows]
    if not rows:
        return parts
    unit, y = page.unit, max((row.y for row in rows), key=lambda y: y * outward)
    outer = [row for row in rows if abs(row.y - y) < 0.7 * unit]
    inner = [row.y for part in parts for row in part.rows if row not in outer]
    inner += [part.area[2 + outward] for part in parts if not part.rows]
    if not inner or abs(y - (top, bottom)[outward > 0]) > _MARGIN * (bottom - top):
        return parts
    gap = min((y - level) * outward for level in inner) / unit
    pitch = float(np.median(np.diff(sorted(row.y for row in rows)).clip(unit))) / unit if rows[1:] else 1.5
    pieces = [piece for row in outer for piece in _apart(page, row)]
    numbers = [row for row in pieces if is_page_number(row.text)][:2]
    numbers = [
        row for row in numbers if row in (min(pieces, key=_left), max(pieces, key=_left)) or len(pieces) == 3
    ]
    words = [row for row in pieces if row not in numbers]
    face = faces.of(*outer)
    if gap < 0.9 or (words and gap < 1.15 * max(pitch, 1.2)) or face.size > (1.4 if numbers else 1.1):
        return parts
    if words and not numbers and not _is_running(page, faces, outer, gap / max(pitch, 1.2), outward):
        return parts
    if outward > 0 and any(has_footnote_mark(row.text) and len(row.text) > 30 for row in words):
        return parts
    found: list[Part] = []
    for part in parts:
        own, rest = [row for row in part.rows if row in outer], [row for row in part.rows if row not in outer]
        if not own:
            found.append(part)
            continue
        running = [
            replace(
                Part.of([piece], part.block, part.margins), kind="page_number" if piece in numbers else kind
            )
            for piece in pieces
            if any(piece.pieces[0] in row.pieces for row in own)
        ]
        body = [replace(Part.of(rest, part.block, part.margins), kind=part.kind)] if rest else []
        found += running + body if outward < 0 else body + running
    return found


def _left(row: TextRow) -> float:
    return row.left


def _apart(page: LevelPage, row: TextRow) -> list[TextRow]:
    """A row, or its page number and the rest if they stand apart."""
    pieces = list(row.pieces)
    for cut, number in ((1, pieces[0]), (len(pieces) - 1, pieces[-1])) if pieces[1:] else ():
        gap = page.pieces.left[pieces[cut]] - page.pieces.right[pieces[cut - 1]]
        if gap > 1.2 * page.unit and is_page_number(page.pieces.texts[number]):
            return [
                make_row(page.lines, page.pieces, own, page.frame) for own in (pieces[:cut], pieces[cut:])
            ]
    return [row]


def _is_running(page: LevelPage, faces: Typefaces, rows: Sequence[TextRow], gap: float, outward: int) -> bool:
    """Whether a line without a number of its own is set as running lines are. `gap` is in lines."""
    face, text, y = faces.of(*rows), " ".join(row.text for row in rows), rows[0].y
    if (
        section_depth(text)
        or (face.is_bold and face.size > 0.97)
        or gap < 1.5
        or (outward > 0 and text.endswith("."))
    ):
        return False
    left, right = page.pieces.left.min(), page.pieces.right.max()
    low, high = sorted((y, y - outward * 2.5 * page.unit))
    is_ruled = covered(page.ruling.level, low, high, left, right) > 0.8
    first, last = text.partition(" ")[0], text.rpartition(" ")[2]
    has_number = any(word.isdecimal() and len(word) < 4 for word in (first, last)) and text.isupper()
    return (
        is_ruled
        or (gap > 1.8 and face.is_small and not text.endswith("."))
        or (
            has_number
            and outward < 0
            and not face.is_large
            and page.pieces.prose.sum() > 15
            and rows[0].right - rows[0].left > 0.5 * (right - left)
        )
    )


def mark_marginal_notes(page: LevelPage, parts: Sequence[Part]) -> None:
    """Narrow text outside the columns of running text, and beside them."""
    body = [part for part in parts if part.kind == "paragraph" and len(part.rows) >= 3]
    if not body:
        return
    widest = max(part.width for part in body)
    body = [part for part in body if part.width > 0.45 * widest]
    left, right = min(part.area[0] for part in body), max(part.area[2] for part in body)
    outside = [
        part
        for part in parts
        if part.kind == "paragraph"
        and (part.area[2] < left + page.unit / 2 or part.area[0] > right - page.unit / 2)
        and part.width < 0.35 * widest
        and any(other.area[1] - page.unit < part.area[1] < other.area[3] for other in body)
    ]
    # A column of its own is no note, however narrow.
    if sum(len(part.rows) for part in outside) < 0.7 * sum(len(part.rows) for part in body):
        for part in outside:
            part.kind = "marginal"
