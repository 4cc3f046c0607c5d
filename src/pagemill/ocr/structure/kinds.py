"""Giving each part of a page its kind."""

from pagemill.ocr.structure.captions import with_captions
from pagemill.ocr.structure.footnotes import mark_footnotes
from pagemill.ocr.structure.headings import mark_headings, with_whole_titles
from pagemill.ocr.structure.level_page import LevelPage
from pagemill.ocr.structure.margins import mark_marginal_notes, mark_side_labels, with_running_lines
from pagemill.ocr.structure.parts import Part
from pagemill.ocr.structure.typeface import Typefaces


def with_kinds(page: LevelPage, faces: Typefaces, parts: list[Part], is_main: bool) -> list[Part]:
    """The surest evidence goes first. `is_main` says that most of the page's text runs this way."""
    parts = with_captions(page, faces, with_whole_titles(faces, parts))
    if is_main:
        parts = with_running_lines(page, faces, parts)
        mark_marginal_notes(page, parts)
    else:
        mark_side_labels(page, parts)
    mark_footnotes(page, faces, parts)
    mark_headings(page, faces, parts)
    return parts
