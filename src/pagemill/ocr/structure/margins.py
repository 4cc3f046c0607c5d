"""What stands in a page's margins: running heads and feet, page numbers and marginal notes.

Markdown leaves running lines out, so one page must show them clearly. Its neighbours may show more.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median

from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.rows import TextRow, make_row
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
    outer, gap = _outermost(page, parts, outward)
    pieces = [piece for row in outer for piece in _apart(page, row)]
    ends = pieces if len(pieces) <= 3 else [min(pieces, key=_left), max(pieces, key=_left)]
    numbers = [row for row in ends if is_page_number(row.text)]
    words = [row for row in pieces if row not in numbers]
    if not outer or faces.of(*outer).size > (1.4 if numbers else 1.1):
        return parts
    if words and gap < (1.15 if outward < 0 else 1.5):
        return parts
    if not numbers and not _is_running(page, faces, outer, gap, outward):
        return parts
    if outward > 0 and any(has_footnote_mark(row.text) and len(row.text) > 30 for row in words):
        return parts
    found: list[Part] = []
    for part in parts:
        rest = [row for row in part.rows if row not in outer]
        if len(rest) == len(part.rows):
            found.append(part)
            continue
        own = [piece for piece in pieces if any(piece.pieces[0] in row.pieces for row in part.rows)]
        running = [_part_of([piece], part, "page_number" if piece in numbers else kind) for piece in own]
        body = [_part_of(rest, part, part.kind)] if rest else []
        found += running + body if outward < 0 else body + running
    return found


def _outermost(page: LevelPage, parts: Sequence[Part], outward: int) -> tuple[list[TextRow], float]:
    """The rows of that line if it stands in the margin, and how many lines from the rest."""
    _, top, _, bottom = page.frame.page_area
    rows = [row for part in parts if part.kind in ("paragraph", "list_item") for row in part.rows]
    if not rows:
        return [], 0
    unit, y = page.unit, max((row.y for row in rows), key=lambda y: y * outward)
    outer = [row for row in rows if abs(row.y - y) < 0.7 * unit]
    inner = [row.y for part in parts for row in part.rows if row not in outer]
    inner += [part.area[2 + outward] for part in parts if not part.rows]
    gap = min(((y - level) * outward for level in inner), default=0)
    if gap < 0.9 * unit or abs(y - (bottom if outward > 0 else top)) > _MARGIN * (bottom - top):
        return [], 0
    steps = [below - above for above, below in pairwise(sorted([row.y for row in rows]))]
    pitch = median(steps) if len(rows) > _FEWEST_LINES else 0
    return outer, gap / min(max(pitch, 1.2 * unit), 3 * unit)


def _part_of(rows: Sequence[TextRow], whole: Part, kind: RegionKind) -> Part:
    return replace(Part.of(rows, whole.block, whole.margins), kind=kind)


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
    is_heading = section_depth(text) or (face.is_bold and face.size > 0.97)
    if is_heading or gap < 1.5 or (outward > 0 and text.endswith(".")):
        return False
    left, right, reach = page.pieces.left.min(), page.pieces.right.max(), 1.25 * page.unit
    if page.ruling.across(y - outward * reach, left, right, reach) > 0.8:
        return True
    if face.is_small and gap > 1.8 and not text.endswith("."):
        return True
    # A head in capitals across the page, with its number close beside it.
    has_number = any(
        is_page_number(word) and word.isdecimal() for word in (*text.split()[:1], *text.split()[-1:])
    )
    is_wide = rows[0].right - rows[0].left > (right - left) / 2
    return outward < 0 and has_number and is_wide and face.is_capitals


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


def mark_side_labels(page: LevelPage, parts: Sequence[Part]) -> None:
    """A line or two that run along the edge of the page, as a stamp or a tab does."""
    _, top, _, bottom = page.frame.page_area
    for part in parts if len(page.lines) <= 2 else ():
        if part.kind == "paragraph" and min(part.area[3] - top, bottom - part.area[1]) < 0.1 * (bottom - top):
            part.kind = "marginal"
