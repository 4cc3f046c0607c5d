"""Finding headings by their type, and their levels as far as one page shows them."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest

from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.typeface import Typeface, Typefaces
from pagemill.ocr.structure.wording import count_letters, is_bullet, is_formula, section_depth

_MOST_CHARACTERS, _MOST_ROWS = 200, 5
# The size from which type is a heading's wherever it stands.
_DISPLAY = 1.3


def with_whole_titles(faces: Typefaces, parts: Sequence[Part]) -> list[Part]:
    """The lines of large type are further apart than those of a paragraph, and may be centred."""
    found = list(parts[:1])
    for last, part in pairwise(parts):
        if last.kind == part.kind == "paragraph" and last.shares_column(part) and len(found[-1].rows) < 4:
            small, large = sorted((faces.of(*last.rows).size, faces.of(*part.rows).size))
            gap = (part.area[1] - last.area[3]) / last.rows[-1].height
            tolerance = 1.3 if part.text[:1].islower() else 1.12
            if small > _DISPLAY and large < tolerance * small and -0.3 < gap < 0.8 * tolerance:
                part = found.pop().followed_by(part)
        found.append(part)
    return found


def mark_headings(page: LevelPage, faces: Typefaces, parts: Sequence[Part]) -> None:
    for part, following in zip_longest(parts, parts[1:]):
        if part.kind not in ("paragraph", "list_item") or len(part.rows) > _MOST_ROWS:
            continue
        face = faces.of(*part.rows)
        if not _reads_as_heading(page, part, face):
            continue
        if face.size > _DISPLAY or (_heads(part, following) and _is_set_as_heading(part, face, page.unit)):
            part.kind, part.level = "heading", _level(face, part.text)


def _reads_as_heading(page: LevelPage, part: Part, face: Typeface) -> bool:
    text, is_display = part.text, face.size > _DISPLAY
    if not 1 < len(text) <= _MOST_CHARACTERS or len(part.rows) > (_MOST_ROWS if is_display else 3):
        return False
    title = text.partition(" ")[2] if section_depth(text) and " " in text else text
    if count_letters(title) < max(2, len(title) / 2) or is_formula(text):
        return False
    if text[0].islower() or text[0] == "-" or is_bullet(text[0]) or text.endswith(tuple(",;-。、")):
        return False
    # A row of a form has wide gaps. A heading's number stands closer.
    left, right = page.pieces.left, page.pieces.right
    gaps = (left[j] - right[i] for row in part.rows for i, j in pairwise(row.pieces))
    return is_display or max(gaps, default=0) < 4 * page.unit


def _heads(part: Part, following: Part | None) -> bool:
    """Something must follow, and not be the rest of its sentence."""
    return following is not None and not (following.block is part.block and following.text[:1].islower())


def _is_set_as_heading(part: Part, face: Typeface, unit: float) -> bool:
    text, count = part.text, len(part.rows)
    depth, is_centred = section_depth(text), part.is_centred(part.margins, unit)
    is_short = part.rows[-1].right < part.margins[1] - 2 * unit
    is_sentence = text.endswith((".", ":")) and len(text) > 30
    if face.is_large or face.is_bold:
        if is_sentence:
            return len(text) <= 80 and (is_short or count == 1)
        return is_short or depth > 0 or count <= 2
    if face.is_capitals:
        return is_short and (is_centred or depth > 0 or count == 1)
    if is_sentence:
        return False
    if face.is_italic:
        return depth > 0 or (is_centred and count == 1)
    return count == 1 and is_short and part.kind == "paragraph" and depth >= (1 if is_centred else 2)


def _level(face: Typeface, text: str) -> int:
    """1 is for titles."""
    if depth := section_depth(text):
        return min(depth + 1, 6)
    if face.size > 1.5:
        return 1
    return 2 if face.is_large or face.is_capitals else 3 if face.is_bold else 4
