"""Finding footnotes, and the notes under a table."""

from collections.abc import Sequence
from itertools import pairwise

from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.typeface import Typefaces
from pagemill.ocr.structure.wording import has_footnote_mark, is_note, section_depth

_BODY = ("paragraph", "list_item", "formula", "table", "figure")


def mark_footnotes(page: LevelPage, faces: Typefaces, parts: Sequence[Part]) -> None:
    for last, part in pairwise(parts):
        if part.kind in ("paragraph", "list_item") and (
            _follows_note(page, faces, last, part) or _opens_notes(page, faces, parts, last, part)
        ):
            part.kind = "footnote"


def _is_marked(part: Part) -> bool:
    return is_note(part.text) or (has_footnote_mark(part.text) and not section_depth(part.text))


def _follows_note(page: LevelPage, faces: Typefaces, last: Part, part: Part) -> bool:
    """Whether it stands close under a table or another note, and is set as a note is."""
    gap = (part.area[1] - last.area[3]) / page.unit
    if last.kind not in ("table", "footnote") or not -0.5 < gap < 1.8 or not last.shares_column(part):
        return False
    face = faces.of(*part.rows)
    if _is_marked(part):
        return face.is_small or (gap < 1 and not face.is_large)
    if last.kind == "table":
        return face.size < 0.85
    is_alike = abs(face.size - faces.of(*last.rows).size) < 0.08 and not face.is_bold
    return face.is_small or (is_alike and gap < 0.8)


def _opens_notes(page: LevelPage, faces: Typefaces, parts: Sequence[Part], last: Part, part: Part) -> bool:
    """It must end its column, and have two of three signs: small print, a mark, and a short rule above."""
    _, top, _, bottom = page.frame.page_area
    if part.area[1] < max(top + 0.4 * (bottom - top), last.area[3] - page.unit):
        return False
    face = faces.of(*part.rows)
    signs = face.is_small + _is_marked(part)
    if face.is_large or not signs or (signs == 1 and not _is_under_short_rule(page, part)):
        return False
    below = (other for other in parts if other.area[1] > part.area[3] - page.unit / 2)
    body = (other for other in below if other.kind in _BODY and other.shares_column(part))
    return all(other.rows and faces.of(*other.rows).size < face.size + 0.07 for other in body)


def _is_under_short_rule(page: LevelPage, part: Part) -> bool:
    (y, start, end), (left, right), unit = page.ruling.level.T, part.margins, page.unit
    is_above = (part.area[1] - y > -unit / 2) & (part.area[1] - y < 2 * unit)
    is_short = (end - start > 3 * unit) & (end < right - (right - left) / 4)
    return bool((is_above & is_short & (abs(start - left) < 2 * unit)).any())
