"""PDF: open the file, then give each page's own text or its pixels."""

import logging
from contextlib import closing
from dataclasses import dataclass, replace

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image

from pagemill.documents.limits import check_pages
from pagemill.documents.page import LoadedPage
from pagemill.documents.pdf_annotations import annotation_glyphs, annotation_pictures
from pagemill.documents.pdf_content import Content, address, has_written_annotations, list_content
from pagemill.documents.pdf_glyphs import Glyph, read_glyphs
from pagemill.documents.pdf_keys import KeyReader
from pagemill.documents.pdf_pixels import Frame, choose_frame, page_image
from pagemill.documents.pdf_preview import preview
from pagemill.documents.pdf_text import to_lines
from pagemill.documents.pdf_trust import hidden_objects, trusted_glyphs
from pagemill.documents.pixel_array import to_array
from pagemill.documents.source import Source, damaged
from pagemill.errors import DocumentError
from pagemill.request import ExistingText

# It advises everyone who opens an XFA form to build pdfium anew, which would change nothing here.
logging.getLogger("pypdfium2._helpers.document").setLevel(logging.ERROR)

# pdfium keeps every stream and font that it has parsed until the document is closed.
_REOPEN_AFTER_PAGES = 200
_REOPEN_AFTER_BYTES = 64 * 2**20


@dataclass(frozen=True)
class DigitalText:
    """The characters that can be seen, and whether more are painted only to be covered by a scan."""

    glyphs: list[Glyph]
    has_buried_text: bool


class PdfDocument:
    def __init__(self, source: Source, password: str | None) -> None:
        self._source = source
        self._password = password
        self._pdf = self._unlock()
        self._keys = KeyReader(source, self._password)
        self._pages_loaded = 0
        self.page_count: int = len(self._pdf)
        check_pages(self.page_count)

    def load(self, number: int, existing_text: ExistingText) -> LoadedPage:
        with closing(self._page(number)) as page:
            content, frame = self._measure(page, number)
            glyphs = read_glyphs(page, frame.matrix) if content.texts else []
            notes = []
            if has_written_annotations(page):
                with closing(self._open()) as scratch:
                    notes = annotation_glyphs(scratch, number, frame.matrix, glyphs)
            if trusted := trusted_glyphs(page, content, frame, glyphs, notes, existing_text):
                lines = to_lines(trusted, frame.width, frame.height)
                return LoadedPage(
                    number,
                    frame.width,
                    frame.height,
                    frame.dpi,
                    None,
                    lines,
                    preview(page, content, frame, lines),
                )
            pixels = to_array(page_image(page, content, frame, colour=False))
            return LoadedPage(number, frame.width, frame.height, frame.dpi, pixels)

    def load_colour(self, number: int) -> Image.Image:
        with closing(self._page(number)) as page:
            return page_image(page, *self._measure(page, number), colour=True)

    def digital_text(self, number: int, width: int) -> DigitalText:
        with closing(self._page(number)) as page:
            content, frame = self._measure(page, number)
            hidden = hidden_objects(page, content, frame)
            to_pixels = frame.matrix.scale(width / frame.width, width / frame.width)
            return DigitalText(
                [glyph for glyph in read_glyphs(page, to_pixels) if glyph.owner not in hidden],
                any(text.is_painted and address(text.handle) in hidden for text in content.texts),
            )

    def unread_parts(self) -> tuple[str, ...]:
        return self._keys.unread_parts()

    def close(self) -> None:
        self._keys.close()
        self._pdf.close()

    def _unlock(self) -> pdfium.PdfDocument:
        # One password serves a whole job, and pdfium refuses it for a file that needs none.
        given = self._password
        for self._password in (None, given) if given else (None,):
            try:
                return self._open()
            except UnicodeEncodeError:
                break
            except pdfium.PdfiumError as error:
                if error.err_code == raw.FPDF_ERR_SECURITY:
                    raise DocumentError(
                        "unsupported_format",
                        "The PDF is locked by a certificate or a rights-management system. "
                        "Save an unlocked copy from a program that can open it.",
                    ) from None
                if error.err_code != raw.FPDF_ERR_PASSWORD:
                    raise damaged("The PDF is damaged, cut short or has no pages") from None
        if given:
            raise DocumentError(
                "password_wrong", "The password does not open this PDF. Give the right --password."
            )
        raise DocumentError("password_required", "The PDF needs a password. Give it with --password.")

    def _open(self) -> pdfium.PdfDocument:
        pdf = pdfium.PdfDocument(self._source.stream(), self._password)
        pdf.init_forms()
        return pdf

    def _page(self, number: int) -> pdfium.PdfPage:
        if self._pages_loaded >= _REOPEN_AFTER_PAGES or self._source.bytes_read >= _REOPEN_AFTER_BYTES:
            fresh = self._open()
            self.close()
            self._pdf = fresh
            self._pages_loaded = self._source.bytes_read = 0
        self._pages_loaded += 1
        try:
            return self._pdf[number - 1]
        except pdfium.PdfiumError:
            raise damaged("This page of the PDF is damaged or missing") from None

    def _measure(self, page: pdfium.PdfPage, number: int) -> tuple[Content, Frame]:
        keys = self._keys.page(number)
        content = list_content(page, keys)
        if content.is_empty and (keys.lacks_content or self._is_cut_short()):
            raise damaged("The content of this page is missing from the PDF")
        if content.has_drawn_annotations:
            with closing(self._open()) as scratch:
                content = replace(content, annotation_pictures=annotation_pictures(scratch, number))
        return content, choose_frame(page, content)

    def _is_cut_short(self) -> bool:
        tail = self._source.read(max(0, self._source.size - 4096), 4096).rstrip(b"\0")
        return bool(tail) and b"%%EOF" not in tail
