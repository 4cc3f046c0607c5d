"""Telling headings, captions and footnotes from paragraphs, by their type, place and wording."""

from collections.abc import Sequence
from itertools import pairwise

from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.margins import mark_marginal_notes, with_running_lines
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.typeface import Typeface, Typefaces
from pagemill.ocr.structure.wording import (
    has_footnote_mark,
    is_bullet,
    is_caption,
    is_formula,
    is_note,
    section_depth,
)

_HEADING_CHARACTERS = 200


def with_kinds(page: LevelPage, faces: Typefaces, parts: list[Part], is_main: bool) -> list[Part]:
    parts = _with_captions(page, faces, _with_whole_titles(faces, parts))
    if is_main:
        parts = with_running_lines(page, faces, parts)
        mark_marginal_notes(page, parts)
    _mark_footnotes(page, faces, parts)
    for index, part in enumerate(parts):
        following = parts[index + 1] if index + 1 < len(parts) else None
        if part.kind in ("paragraph", "list_item") and _is_heading(page, faces, part, following):
            part.kind, part.level = "heading", _level(faces.of(*part.rows), part.text)
        elif not is_main and part.kind == "paragraph" and len(page.lines) <= 2 and len(part.text) > 3:
            part.kind = "marginal" if _is_at_edge(page, part) else part.kind
    return parts


def _with_whole_titles(faces: Typefaces, parts: Sequence[Part]) -> list[Part]:
    """The lines of large type are further apart than those of a paragraph, and may be centred."""
    found = list(parts[:1])
    for last, part in pairwise(parts):
        if last.kind == part.kind == "paragraph" and last.shares_column(part) and len(found[-1].rows) < 4:
            small, large = sorted((faces.of(*last.rows).size, faces.of(*part.rows).size))
            gap = (part.area[1] - last.area[3]) / last.rows[-1].height
            if small > 1.3 and large < 1.15 * small and -0.3 < gap < 0.9:
                part = Part.of([*found[-1].rows, *part.rows], found.pop().block, last.margins)
        found.append(part)
    return found


def _is_at_edge(page: LevelPage, part: Part) -> bool:
    _, top, _, bottom = page.frame.page_area
    return min(part.area[3] - top, bottom - part.area[1]) < 0.1 * (bottom - top)


def _with_captions(page: LevelPage, faces: Typefaces, parts: list[Part]) -> list[Part]:
    floats, unit = [part for part in parts if part.kind in ("table", "figure")], page.unit
    found: list[Part] = []
    for part in parts:
        last = found[-1] if found else None
        if not part.rows:
            found.append(part)
            continue
        face = faces.of(*part.rows)
        near = [other for other in floats if other.shares_column(part)]
        over = [other for other in near if -unit < other.area[1] - part.area[3] < 2.5 * unit]
        under = [other for other in near if -4 * unit < part.area[1] - other.area[3] < 2.5 * unit]
        if is_caption(part.text) or is_caption(part.rows[0].text):
            part.kind = "caption"
        elif last and last.kind == "caption" and last.rows and _goes_on(page, faces, last, part, bool(over)):
            part = Part.of([*last.rows, *part.rows], found.pop().block, last.margins)
            part.kind = "caption"
        elif part.kind != "paragraph" or section_depth(part.text):
            pass
        elif is_note(part.text) and under:
            part.kind = "footnote"
        elif any(other.kind == "figure" for other in under) and len(part.rows) <= 4 and not face.is_large:
            is_set_off = (
                face.is_small
                or face.is_italic
                or (len(part.rows) <= 2 and _is_centred(part, under[0].area[::2], unit))
            )
            part.kind = "caption" if is_set_off and not part.text[:1].islower() else part.kind
        found.append(part)
    return found


def _goes_on(page: LevelPage, faces: Typefaces, caption: Part, part: Part, is_over_float: bool) -> bool:
    """Whether a paragraph is the rest of a caption."""
    gap = (part.area[1] - caption.area[3]) / page.unit
    if not (caption.shares_column(part) and -0.5 < gap < 1.5):
        return False
    is_label = len(caption.text) < 16
    return (
        is_label or (is_over_float and len(part.rows) <= 3) or (gap < 0.6 and faces.of(*part.rows).is_small)
    )


def _mark_footnotes(page: LevelPage, faces: Typefaces, parts: Sequence[Part]) -> None:
    """Small print that ends a column under a rule or begins with a mark, and the notes under a table."""
    _, top, _, bottom = page.frame.page_area
    texts = [part for part in parts if part.kind in ("paragraph", "list_item", "formula", "table", "figure")]
    for last, part in pairwise(parts):
        if part.kind not in ("paragraph", "list_item"):
            continue
        face, is_marked = faces.of(*part.rows), has_footnote_mark(part.text) or is_note(part.text)
        gap = (part.area[1] - last.area[3]) / page.unit
        if last.kind in ("table", "footnote") and -0.5 < gap < 1.8 and last.shares_column(part):
            is_alike = last.rows and abs(face.size - faces.of(*last.rows).size) < 0.08 and gap < 0.8
            if (
                is_alike
                or (face.is_small and (last.rows or is_marked or face.size < 0.85))
                or (is_marked and not section_depth(part.text) and not face.is_large and gap < 1)
            ):
                part.kind = "footnote"
                continue
        below = [o for o in texts if o.area[1] > part.area[3] - page.unit / 2 and o.shares_column(part)]
        is_last = all(other.rows and faces.of(*other.rows).size < face.size + 0.07 for other in below)
        if is_last and part.area[1] > top + 0.4 * (bottom - top) and last.area[3] < part.area[1] + page.unit:
            is_ruled_off = _is_under_short_rule(page, part)
            if (face.is_small and (is_marked or is_ruled_off)) or (
                is_marked and is_ruled_off and not face.is_large
            ):
                part.kind = "footnote"


def _is_under_short_rule(page: LevelPage, part: Part) -> bool:
    y, start, end = page.ruling.level.T
    left, right = part.margins
    above = (part.area[1] - y > -page.unit / 2) & (part.area[1] - y < 2 * page.unit)
    return bool(
        (
            above
            & (abs(start - left) < 2 * page.unit)
            & (end - start > 3 * page.unit)
            & (end < right - 0.25 * (right - left))
        ).any()
    )


def _is_heading(page: LevelPage, faces: Typefaces, part: Part, following: Part | None) -> bool:
    text, face, unit = part.text, faces.of(*part.rows), page.unit
    letters = sum(map(str.isalpha, text))
    if (
        len(text) > _HEADING_CHARACTERS
        or letters < max(2, 0.5 * len(text))
        or len(part.rows) > (5 if face.size > 1.4 else 3)
    ):
        return False
    if (
        text[0].islower()
        or is_bullet(text[0])
        or is_formula(text)
        or text.endswith((",", ";", "-", "。", "、"))
    ):
        return False
    if any(_has_wide_gap(page, row.pieces) for row in part.rows) and face.size < 1.4:
        return False
    if face.size > 1.3:
        return True
    # A heading heads something, and that begins a sentence.
    if following is None or (
        following.kind == "paragraph" and following.text[:1].islower() and following.block is part.block
    ):
        return False
    is_numbered, is_centred = bool(section_depth(text)), _is_centred(part, part.margins, unit)
    is_short = part.rows[-1].right < part.margins[1] - 2 * unit
    is_sentence = text.endswith((".", ":")) and len(text) > 30
    if face.is_large or face.is_bold:
        return (is_short or is_numbered or len(part.rows) <= 2 - is_sentence) and not (
            is_sentence and len(text) > 80
        )
    if face.is_capitals:
        return is_short and (is_centred or is_numbered or len(part.rows) == 1)
    if face.is_italic and not is_sentence:
        return is_numbered or (is_centred and len(part.rows) == 1)
    is_alone = len(part.rows) == 1 and is_short and not is_sentence and part.kind == "paragraph"
    return is_alone and is_numbered and (is_centred or section_depth(text) > 1)


def _has_wide_gap(page: LevelPage, pieces: Sequence[int]) -> bool:
    """As a row of a form has. A heading's number may stand apart."""
    left, right = page.pieces.left, page.pieces.right
    return any(left[j] - right[i] > 4 * page.unit for i, j in pairwise(pieces))


def _is_centred(part: Part, margins: Sequence[float], unit: float) -> bool:
    before, after = part.rows[-1].left - margins[0], margins[1] - part.rows[-1].right
    return min(before, after) > unit and abs(before - after) < max(2 * unit, 0.15 * (before + after))


def _level(face: Typeface, text: str) -> int:
    """1 is for titles. A document's other pages may correct this."""
    if face.size > 1.5:
        return 1
    if depth := section_depth(text):
        return min(depth + 1, 6)
    return 2 if face.is_large or face.is_capitals else 3 if face.is_bold else 4
