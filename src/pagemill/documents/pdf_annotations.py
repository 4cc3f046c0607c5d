"""What form fields, typed notes and stamps show on a PDF page.

pdfium gives their text, and the places of their images, only once they are flattened into the page. That
drops inherited boxes and resources, so it is done in a second copy of the document.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.documents.pdf_content import Handle, Picture, pictures_in, text_objects_in
from pagemill.documents.pdf_glyphs import Glyph, read_glyphs


def annotation_glyphs(
    scratch: pdfium.PdfDocument, number: int, to_pixels: pdfium.PdfMatrix, on_page: list[Glyph]
) -> list[Glyph]:
    with _flattened(scratch, number) as (page, appearances):
        if not (objects := text_objects_in(appearances)):
            return []
        known = {(glyph.text, glyph.box) for glyph in on_page}
        return [
            glyph
            for glyph in read_glyphs(page, to_pixels)
            if glyph.owner in objects and (glyph.text, glyph.box) not in known
        ]


def annotation_pictures(scratch: pdfium.PdfDocument, number: int) -> tuple[Picture, ...]:
    """Without handles, which end with the flattened page."""
    with _flattened(scratch, number) as (page, appearances):
        return tuple(replace(picture, handle=None) for picture in pictures_in(appearances, page.get_bbox()))


@contextmanager
def _flattened(scratch: pdfium.PdfDocument, number: int) -> Iterator[tuple[pdfium.PdfPage, Handle]]:
    """The page, and the form that holds its annotations, if any shows."""
    with closing(scratch[number - 1]) as page:
        visible = page.get_bbox()
        page.set_mediabox(*visible)
        page.set_cropbox(*visible)
        is_flat = raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_SUCCESS
    with closing(scratch[number - 1]) as page:
        yield page, raw.FPDFPage_GetObject(page, raw.FPDFPage_CountObjects(page) - 1) if is_flat else None
