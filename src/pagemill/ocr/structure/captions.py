"""Finding captions: by their label, or by their type and their place under a figure."""

from collections.abc import Sequence

import numpy as np

from pagemill.ocr.arrays import Indices
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.sheet import Area
from pagemill.ocr.structure.typeface import Typefaces
from pagemill.ocr.structure.wording import is_caption, is_note, section_depth


def with_captions(page: LevelPage, faces: Typefaces, parts: Sequence[Part]) -> list[Part]:
    floats, unit = [part for part in parts if not part.rows], page.unit
    found: list[Part] = []
    for part in parts:
        if part.rows:
            near = [other for other in floats if other.shares_column(part)]
            is_over = any(-unit < other.area[1] - part.area[3] < 2.5 * unit for other in near)
            above = [other for other in near if -4 * unit < part.area[1] - other.area[3] < 2.5 * unit]
            if is_caption(part.text) or is_caption(part.rows[0].text):
                part.kind = "caption"
            elif found and found[-1].kind == "caption" and _goes_on(found[-1], part, faces, is_over, unit):
                part = found.pop().followed_by(part)
            elif part.kind == "paragraph" and above and is_note(part.text):
                part.kind = "footnote"
            elif part.kind == "paragraph" and any(_describes(part, faces, other, unit) for other in above):
                part.kind = "caption"
        found.append(part)
    return found


def inset_caption(page: LevelPage, figure: Area, column: Indices) -> Indices:
    """The pieces under a figure that a column's text flows around, which would be joined to its lines."""
    pieces, unit, (left, _, right, reached) = page.pieces, page.unit, figure
    within = (pieces.left[column] > left - 2 * unit) & (pieces.right[column] < right + 2 * unit)
    under = column[within & (pieces.y[column] > reached - unit)]
    found: list[int] = []
    for piece in under[np.argsort(pieces.y[under])].tolist():
        if pieces.top[piece] > reached + (unit if found else 2 * unit):
            break
        found.append(piece)
        reached = pieces.bottom[piece]
    own, beside = np.array(found, np.intp), column[~within & pieces.prose[column]]
    return own if len(own) <= 8 and pieces.level(own, beside, 0.8).any() else own[:0]


def _goes_on(caption: Part, part: Part, faces: Typefaces, is_over_float: bool, unit: float) -> bool:
    """Whether a paragraph is the rest of a caption."""
    gap = (part.area[1] - caption.area[3]) / unit
    if not (caption.shares_column(part) and -0.5 < gap < 1.5):
        return False
    is_label = len(caption.text) < 16
    return (len(part.rows) <= 3 and (is_label or is_over_float)) or (
        gap < 0.6 and faces.of(*part.rows).is_small
    )


def _describes(part: Part, faces: Typefaces, figure: Part, unit: float) -> bool:
    if figure.kind != "figure" or len(part.rows) > 4 or (face := faces.of(*part.rows)).is_large:
        return False
    is_centred = len(part.rows) <= 2 and part.is_centred(figure.area[::2], unit)
    is_fresh = not part.text[:1].islower() and not section_depth(part.text)
    return is_fresh and (face.is_small or face.is_italic or is_centred)
