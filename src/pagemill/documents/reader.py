"""Count and load the pages of any supported file.

A fault of the file raises DocumentError. A fault of the storage raises OSError with its errno, and
may be worth another try. pdfium is not thread-safe: use this module from one thread of a process.
"""

import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from pagemill.documents.embeddable import EmbeddableImage
from pagemill.documents.limits import check_bytes
from pagemill.documents.page import LoadedPage
from pagemill.documents.raster import ImageDocument
from pagemill.documents.sniff import HEAD_BYTES, sniff
from pagemill.documents.source import Source, damaged
from pagemill.documents.tiff import TiffDocument
from pagemill.errors import DocumentError
from pagemill.request import ExistingText

if TYPE_CHECKING:
    from pagemill.documents.pdf import DigitalText, PdfDocument


@dataclass(frozen=True, slots=True)
class _Identity:
    path: Path
    inode: int
    size: int
    modified: int
    password: str | None = field(repr=False)


@dataclass(frozen=True, slots=True)
class _Open:
    identity: _Identity
    source: Source
    document: "PdfDocument | ImageDocument"

    def close(self) -> None:
        self.document.close()
        self.source.close()


def count_pages(path: Path, password: str | None = None) -> int:
    """The number of pages, once password and limits are checked. No pixel is decoded."""
    with closing(_open(_identify(path, password))) as opened:
        return opened.document.page_count


def inspect_file(path: Path, password: str | None = None) -> tuple[int, tuple[str, ...]]:
    """As `count_pages`, with a warning for each kind of content that is in none of the pages."""
    with closing(_open(_identify(path, password))) as opened, opened.source.decoding():
        document = opened.document
        return document.page_count, () if isinstance(document, ImageDocument) else document.unread_parts()


class PageLoader:
    """Loads pages in any order, keeping the last document open."""

    def __init__(self) -> None:
        self._current: _Open | None = None

    def load(
        self, path: Path, number: int, *, password: str | None = None, existing_text: ExistingText = "keep"
    ) -> LoadedPage:
        """Page `number`, counted from 1, as grey pixels or as its own text."""
        with self._document(path, number, password) as document:
            return document.load(number, existing_text)

    def load_colour(self, path: Path, number: int, *, password: str | None = None) -> Image.Image:
        """The page in RGB, at the size that `load` reports."""
        with self._document(path, number, password) as document:
            image = document.load_colour(number)
        # An orientation left in the metadata would be applied a second time.
        image.info.clear()
        return image.copy() if image.format else image

    def load_scan(self, path: Path, number: int, *, archival: bool = False) -> EmbeddableImage:
        """A page of an image file, in a form that a PDF or, if `archival`, a PDF/A can hold."""
        with self._document(path, number, None) as document:
            assert isinstance(document, ImageDocument)
            return document.load_scan(number, archival=archival)

    def digital_text(
        self, path: Path, number: int, width: int, *, password: str | None = None
    ) -> "DigitalText":
        """The text that a page of a PDF paints, placed as on a picture of that width."""
        with self._document(path, number, password) as document:
            assert not isinstance(document, ImageDocument)
            return document.digital_text(number, width)

    def close(self) -> None:
        current, self._current = self._current, None
        if current is not None:
            current.close()

    @contextmanager
    def _document(
        self, path: Path, number: int, password: str | None
    ) -> Iterator["PdfDocument | ImageDocument"]:
        try:
            identity = _identify(path, password)
            if self._current is None or self._current.identity != identity:
                self.close()
                self._current = _open(identity)
            document = self._current.document
            if not 1 <= number <= document.page_count:
                raise DocumentError(
                    "no_such_page",
                    f"There is no page {number}: the last is {document.page_count}. "
                    "If the file has changed, submit it again.",
                )
            with self._current.source.decoding():
                yield document
        except OSError:
            # The handle may be stale, and the decoder may have cached what it could not read.
            self.close()
            raise


def _identify(path: Path, password: str | None) -> _Identity:
    status = path.stat()
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        # Opening a pipe would wait for ever.
        raise DocumentError("unsupported_format", "This is a pipe or a device. Save its content to a file.")
    check_bytes(status.st_size)
    return _Identity(path, status.st_ino, status.st_size, status.st_mtime_ns, password)


def _open(identity: _Identity) -> _Open:
    source = Source(identity.path)
    try:
        with source.decoding():
            return _Open(identity, source, _decoder(source, identity.password))
    except BaseException:
        source.close()
        raise


def _decoder(source: Source, password: str | None) -> "PdfDocument | ImageDocument":
    if not source.size:
        raise damaged("The file is empty")
    match sniff(source.read(0, HEAD_BYTES)):
        case None if source.read(0, 4) == b"PK\x03\x04":
            raise DocumentError(
                "unsupported_format",
                "The content is not a PDF or a supported image, but a ZIP or Office file. A job reads a "
                "ZIP file of page images if its name ends in .zip. Convert an Office file to PDF.",
            )
        case None:
            raise DocumentError(
                "unsupported_format",
                "The content is not a PDF or a supported image. If the file should be one, it is damaged: "
                "restore it from a good copy. Otherwise convert it to PDF, TIFF, PNG or JPEG.",
            )
        case "pdf":
            # pdfium and qpdf take memory that a process which reads only images can do without.
            from pagemill.documents.pdf import PdfDocument

            return PdfDocument(source, password)
        case "tiff":
            return TiffDocument(source)
        case kind:
            return ImageDocument(source, kind)
