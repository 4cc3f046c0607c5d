"""Searchable PDF: the original, or its pictures, with the stored text laid invisibly on each page."""

import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import pikepdf
from pikepdf import Array, Dictionary, Name, Stream

from pagemill.documents.reader import PageLoader, count_pages
from pagemill.documents.sniff import HEAD_BYTES, sniff
from pagemill.errors import DocumentError
from pagemill.export.formats import Create
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.elements import software_version, writable
from pagemill.export.formats.pdf.layer import Layers, rotation
from pagemill.export.formats.pdf.navigation import add_navigation, set_description
from pagemill.export.formats.pdf.old_text import Sweep, shows_any, without_repeats
from pagemill.export.formats.pdf.pictures import write_pictures
from pagemill.export.formats.pdf.tags import Tags
from pagemill.results import Line, Page

_BROKEN_SIGNATURE = "The original is digitally signed, and the signature is not valid in the {} output."
_LOST_TAGS = (
    "The tags of the older OCR layer were removed with it, and the new layer has none. "
    "If the PDF must be accessible, tag it again."
)
_PRINTED_TEXT = (
    "Page {} of the PDF prints words of its own that were corrected. They cannot be changed and stay, "
    "with the corrected words added invisibly."
)
_LEFT_ALONE = ("/FlateDecode", "/DCTDecode", "/JPXDecode", "/CCITTFaxDecode", "/JBIG2Decode")
_COPY_BYTES = 16 << 20
_MISSING_PAGES = "/PagemillMissingPages"


@dataclass(frozen=True)
class _Draft:
    """`original` is the file, if the PDF is that file and needed no change."""

    pdf: pikepdf.Pdf
    is_from_pictures: bool
    original: Path | None


def write_pdf(context: ExportContext, create: Create) -> None:
    with _searchable(context, archival=False) as draft:
        pdf, file = draft.pdf, create("")
        if draft.original:
            _copy(draft.original, file, context)
            return
        if _is_signed(pdf):
            context.warn(_BROKEN_SIGNATURE.format("PDF"))
        modes = pikepdf.ObjectStreamMode
        pdf.save(
            file,
            encryption=pdf.is_encrypted,
            compress_streams=_compression_spares_images(pdf),
            object_stream_mode=modes.generate if draft.is_from_pictures else modes.preserve,
            fix_metadata_version=False,
            progress=lambda percent: context.progress(),
        )


def write_pdfa(context: ExportContext, create: Create) -> None:
    # Imported here, as the validator and its schemas take a moment to load.
    from pagemill.export.formats.pdf.archival import save_archival

    with _searchable(context, archival=True) as draft:
        is_signed = _is_signed(draft.pdf)
        save_archival(draft.pdf, context, create)
        if is_signed:
            context.warn(_BROKEN_SIGNATURE.format("PDF/A"))


@contextmanager
def _searchable(context: ExportContext, *, archival: bool) -> Iterator[_Draft]:
    with ExitStack() as stack:
        if context.volume:
            source, count, is_pdf = None, context.volume.page_count(), False
        else:
            source = context.source()
            count = count_pages(source, context.password)
            file: BinaryIO = stack.enter_context(source.open("rb"))
            is_pdf = sniff(file.read(HEAD_BYTES)) == "pdf"
        if not is_pdf:
            file = cast("BinaryIO", stack.enter_context(tempfile.TemporaryFile()))
            write_pictures(context, count, file, archival=archival)
        try:
            pdf = stack.enter_context(_open(file, context.password))
            if len(pdf.pages) != count:
                # The text would land on the wrong pages.
                raise pikepdf.PdfError(f"it has {count} pages or {len(pdf.pages)}, depending on the reader")
            if not is_pdf:
                pdf.docinfo.Title = writable(posixpath.basename(context.document.path))
                pdf.docinfo.Creator = f"pagemill {software_version()}"
            is_changed = _add_text(pdf, context, source if is_pdf else None)
            if is_pdf and context.is_compact:
                # Imported here, so that other PDFs do without OpenCV.
                from pagemill.export.formats.pdf.compact import compact_images

                is_changed |= compact_images(pdf, context)
            if is_changed or not is_pdf:
                add_navigation(pdf, context)
            # A title or a note alone is not worth a broken signature.
            if is_changed or not _is_signed(pdf):
                is_changed |= set_description(pdf, context.labels)
                is_changed |= _note_missing_pages(pdf, context)
            yield _Draft(pdf, not is_pdf, source if is_pdf and not is_changed else None)
        except pikepdf.PikepdfError as error:
            raise DocumentError(
                "damaged",
                f"The PDF is too damaged to take a text layer ({error}). "
                "Save a copy from a PDF viewer, and submit that.",
            ) from None


def _open(file: BinaryIO, password: str | None) -> pikepdf.Pdf:
    # One password serves a whole job, and encryption older than AES-256 takes one byte a character.
    given = [password.encode(code, "replace") for code in ("utf-8", "latin-1")] if password else []
    for attempt in (b"", *given):
        try:
            file.seek(0)
            # Not mapped into memory, where every picture that is copied would stay.
            return pikepdf.open(file, password=attempt, access_mode=pikepdf.AccessMode.stream)
        except pikepdf.PasswordError:
            continue
    raise DocumentError("password_wrong", "The password does not open this PDF. Give the right --password.")


def _add_text(pdf: pikepdf.Pdf, context: ExportContext, original: Path | None) -> bool:
    """Whether any page was changed."""
    layers, tags = Layers(pdf), Tags(pdf)
    pages = list(pdf.pages)
    is_changed = False
    with closing(PageLoader()) as loader:
        for result in context.pages():
            page = pages[result.number - 1]
            turn = result.rotation if context.rotate_pages else 0
            reading = context.reading(result.number) if result.revision and context.reading else result
            if result.status == "read" or result.lines != reading.lines:
                lines = result.lines
                if original:
                    lines = _make_room(pdf, page, result, reading, loader, original, context, tags)
                layers.add(page, result, lines, turn)
                is_changed = True
            if turn:
                page.obj.Rotate = (rotation(page) + turn) % 360
                is_changed = True
    layers.finish()
    if tags.prune():
        context.warn(_LOST_TAGS)
    return is_changed


def _note_missing_pages(pdf: pikepdf.Pdf, context: ExportContext) -> bool:
    """Whether the PDF was changed. An original that is an earlier output may bring an outdated note."""
    if context.missing:
        pdf.docinfo[_MISSING_PAGES] = context.missing.describe()
        return True
    if isinstance(info := pdf.trailer.get("/Info"), Dictionary) and _MISSING_PAGES in info:
        del info[_MISSING_PAGES]
        return True
    return False


def _make_room(
    pdf: pikepdf.Pdf,
    page: pikepdf.Page,
    result: Page,
    reading: Page,
    loader: PageLoader,
    original: Path,
    context: ExportContext,
    tags: Tags,
) -> tuple[Line, ...]:
    """Remove an older OCR layer, and return the lines that the page's visible text does not cover."""
    try:
        sweep = Sweep(pdf, page)
        if sweep.has_removed:
            tags.note_swept(page)
        if not sweep.leaves_text:
            return result.lines
        digital = loader.digital_text(original, result.number, result.width, password=context.password)
        if digital.has_buried_text and Sweep(pdf, page, buried_by=sweep.scans).has_removed:
            tags.note_swept(page)
    except (pikepdf.PikepdfError, UserWarning, TypeError):
        context.warn(f"The content of page {result.number} is damaged, so any older text on it was left.")
        return result.lines
    now, before = ({word for line in found.lines for word in line.words} for found in (result, reading))
    if shows_any(before - now, digital.glyphs):
        context.warn(_PRINTED_TEXT.format(result.number))
    return tuple(without_repeats(result.lines, digital.glyphs, now - before))


def _is_signed(pdf: pikepdf.Pdf) -> bool:
    def holds_signature(item: object) -> bool:
        return isinstance(item, Dictionary) and any(
            isinstance(part, Dictionary) and "/ByteRange" in part for part in (item, item.get("/V"))
        )

    return "/Perms" in pdf.Root or ("/AcroForm" in pdf.Root and any(map(holds_signature, pdf.objects)))


def _compression_spares_images(pdf: pikepdf.Pdf) -> bool:
    """qpdf compresses all streams or none, and would rewrite an image that is raw or in LZW."""
    for item in pdf.objects:
        if isinstance(item, Stream) and item.get("/Subtype") == Name.Image:
            filters = item.get("/Filter")
            if isinstance(filters, Array):
                filters = filters[-1] if len(filters) and filters[-1] != Name.FlateDecode else None
            if filters not in _LEFT_ALONE:
                return False
    return True


def _copy(original: Path, file: BinaryIO, context: ExportContext) -> None:
    with original.open("rb") as source:
        while chunk := source.read(_COPY_BYTES):
            file.write(chunk)
            context.progress()
