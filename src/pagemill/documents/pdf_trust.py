"""Decide whether a PDF page's own text is the whole of what the page says.

A wrong "no" costs one page of OCR. A wrong "yes" loses text in silence, so doubt means no.
"""

from collections.abc import Iterable
from itertools import groupby

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from numpy.typing import NDArray
from PIL import Image

from pagemill.documents.grey import to_grey
from pagemill.documents.pdf_content import OUTLINE_SEGMENTS, Content, Text, address
from pagemill.documents.pdf_glyphs import Glyph
from pagemill.documents.pdf_mapping import is_garbled
from pagemill.documents.pdf_pixels import Frame, check_scans, render
from pagemill.request import ExistingText

Cells = NDArray[np.bool_]

# Print is looked for on a small render, in square cells about one line of text high.
_PROBE_SIDE = 1280
_CELL = 16
_EDGE = 24
# Less than this is a logo or a signature.
_PICTURE_SHARE = 0.06
_STAMP_CHARACTERS = 200


def trusted_glyphs(
    page: pdfium.PdfPage,
    content: Content,
    frame: Frame,
    glyphs: list[Glyph],
    notes: list[Glyph],
    existing_text: ExistingText,
) -> list[Glyph]:
    """The page's text with that of its annotations, or nothing if it must be read from pixels."""
    if not (glyphs or notes):
        return []
    hidden = hidden_objects(page, content, frame)
    shown = [glyph for glyph in glyphs if glyph.owner not in hidden] + notes
    has_layer = len(shown) < len(glyphs) + len(notes) and bool(content.pictures or content.outline_segments)
    keeps_layer = has_layer and existing_text == "keep"
    chosen = _without_echoes(glyphs + notes, shown, hidden) if keeps_layer else shown
    if not chosen or is_garbled(chosen) or any(glyph.may_be_clipped for glyph in chosen):
        return []
    if (
        not has_layer
        and content.picture_share < _PICTURE_SHARE
        and content.outline_segments < OUTLINE_SEGMENTS
        and not content.has_drawn_annotations
    ):
        return chosen

    backdrop = _probe(page, frame, without=content.texts, notes=content.has_drawn_annotations)
    check_scans(content, Image.fromarray(backdrop))
    busy, on_paper = _busy_cells(backdrop)
    covered = _cells_under(chosen, busy.shape, backdrop.shape[1] / frame.width)
    missed = int(np.count_nonzero(busy & on_paper & ~covered))
    if keeps_layer:
        is_whole = missed <= 0.15 * int(np.count_nonzero(busy & on_paper))
    elif content.picture_share > 0.7:
        # A few words on a full-page image are a stamp on a scan, unless the image has no detail at all.
        is_whole = missed < 4 if len(chosen) >= _STAMP_CHARACTERS else not busy.any()
    else:
        is_whole = missed < min(max(6, 0.1 * int(np.count_nonzero(covered))), 120)
    return chosen if is_whole else []


def hidden_objects(page: pdfium.PdfPage, content: Content, frame: Frame) -> set[int]:
    """OCR programs either leave their text unpainted or paint the scan over it."""
    hidden = [text for text in content.texts if not text.is_painted]
    under = [text for text in content.texts if text.is_painted and text.precedes_scan]
    if under and np.array_equal(_probe(page, frame, without=()), _probe(page, frame, without=under)):
        hidden += under
    return {address(text.handle) for text in hidden}


def _without_echoes(glyphs: list[Glyph], shown: list[Glyph], hidden: set[int]) -> list[Glyph]:
    """Drop the layer's reading of text that the page also has in digital form."""
    if not shown:
        return glyphs
    left, top, right, bottom = np.array([glyph.box for glyph in shown]).T

    def echoes(run: list[Glyph]) -> bool:
        boxes = np.array([glyph.box for glyph in run])
        x, y = (boxes[:, :1] + boxes[:, 2:3]) / 2, (boxes[:, 1:2] + boxes[:, 3:]) / 2
        # Of like height, so that a large watermark swallows nothing.
        alike = bottom - top < 2 * (boxes[:, 3:] - boxes[:, 1:2])
        return bool(
            ((left <= x) & (x <= right) & (top <= y) & (y <= bottom) & alike).any(axis=1).mean() > 0.7
        )

    runs = (list(run) for _, run in groupby(glyphs, lambda glyph: glyph.owner))
    return [glyph for run in runs if not (run[0].owner in hidden and echoes(run)) for glyph in run]


def _probe(
    page: pdfium.PdfPage, frame: Frame, without: Iterable[Text], notes: bool = False
) -> NDArray[np.uint8]:
    longest = max(frame.width, frame.height)
    scale = min(1.0, max(_PROBE_SIDE / longest, 0.25))
    size = (max(_CELL + 1, round(side * scale)) for side in (frame.width, frame.height))
    handles = [text.handle for text in without]
    for handle in handles:
        raw.FPDFPageObj_SetIsActive(handle, False)
    try:
        return np.asarray(to_grey(render(page, *size, grey=False, notes=notes)))
    finally:
        for handle in handles:
            raw.FPDFPageObj_SetIsActive(handle, True)


def _busy_cells(pixels: NDArray[np.uint8]) -> tuple[Cells, Cells]:
    """Cells with strokes in both directions, and cells with an even ground. Print has both."""
    rows, columns = ((side - 1) // _CELL for side in pixels.shape)
    area = pixels[: rows * _CELL + 1, : columns * _CELL + 1].astype(np.int16)
    here = area[:-1, :-1]
    cells = (rows, _CELL, columns, _CELL)
    upright = (np.abs(area[:-1, 1:] - here) > _EDGE).reshape(cells)
    level = (np.abs(area[1:, :-1] - here) > _EDGE).reshape(cells)
    # An edge that runs through the whole cell is a rule or the border of a picture.
    upright &= ~upright.all(axis=1, keepdims=True)
    level &= ~level.all(axis=3, keepdims=True)
    busy = (upright.sum(axis=(1, 3)) >= _CELL) & (level.sum(axis=(1, 3)) >= _CELL)
    # Letters have neighbours; specks and corners have none.
    around = np.pad(busy, 1)
    busy &= around[:-2, 1:-1] | around[2:, 1:-1] | around[1:-1, :-2] | around[1:-1, 2:]

    tones = np.sort(here.reshape(cells).transpose(0, 2, 1, 3)[busy].reshape(-1, _CELL**2))
    quarter = _CELL**2 // 4
    spread = np.minimum(tones[:, -8] - tones[:, -8 - quarter], tones[:, 7 + quarter] - tones[:, 7])
    on_paper = np.zeros_like(busy)
    on_paper[busy] = spread <= 0.15 * (tones[:, -1] - tones[:, 0])
    return busy, on_paper


def _cells_under(glyphs: list[Glyph], shape: tuple[int, ...], scale: float) -> Cells:
    covered = np.zeros(shape, np.bool_)
    boxes = np.array([glyph.box for glyph in glyphs]) * scale + (-2, -2, 2, 2)
    for left, top, right, bottom in (boxes.clip(0, 1e6) // _CELL).astype(int).tolist():
        covered[top : bottom + 1, left : right + 1] = True
    return covered
