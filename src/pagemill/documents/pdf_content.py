"""Take stock of what a PDF page draws, without decoding any of it."""

import ctypes
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.documents.limits import check_pixels
from pagemill.documents.pdf_keys import PageKeys

# A pointer to one of pdfium's page objects, valid while its page is open.
Handle = Any

_UNPAINTED = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
_WRITTEN = (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WATERMARK)
_UNSEEN = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
# Fewer segments than this make no word.
OUTLINE_SEGMENTS = 200


@dataclass(frozen=True, slots=True)
class Picture:
    """An image. `matrix` maps the unit square to the page, of which it covers `share`."""

    handle: Handle
    width: int
    height: int
    matrix: pdfium.PdfMatrix
    share: float
    is_nested: bool

    @property
    def density(self) -> float:
        """Pixels per unit of the page, along the finer axis."""
        a, b, c, d, _, _ = self.matrix.get()
        across, down = math.hypot(a, b), math.hypot(c, d)
        finer = max(self.width / across, self.height / down)
        both = (self.width + self.height) / (across + down)
        # Axes that differ only by the rounding of the page size should both keep their pixels.
        return both if finer < 1.002 * both else finer


@dataclass(frozen=True, slots=True)
class Text:
    handle: Handle
    is_painted: bool
    precedes_scan: bool


@dataclass(frozen=True, slots=True)
class Content:
    keys: PageKeys
    pictures: tuple[Picture, ...]
    texts: tuple[Text, ...]
    # Paths, shadings and annotations that show.
    drawings: int
    # Segments of the paths that are intricate enough to be letters.
    outline_segments: int
    # Whether annotations show images, or paths enough to be letters.
    has_drawn_annotations: bool
    annotation_pictures: tuple[Picture, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.pictures or self.texts or self.drawings)

    @property
    def is_only_pictures(self) -> bool:
        return not self.drawings and not any(text.is_painted for text in self.texts)

    @property
    def picture_share(self) -> float:
        return sum(picture.share for picture in self.pictures)


def address(handle: Handle) -> int:
    return ctypes.addressof(handle.contents) if handle else 0


def list_content(page: pdfium.PdfPage, keys: PageKeys) -> Content:
    pictures: list[Picture] = []
    texts: list[Handle] = []
    drawings = sum(kind not in _UNSEEN for _, kind in _annotations(page))
    segments = texts_before_scan = 0
    visible = page.get_bbox()
    for index in range(raw.FPDFPage_CountObjects(page)):
        for handle, kind, outer in _leaves(raw.FPDFPage_GetObject(page, index)):
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                texts.append(handle)
            elif kind != raw.FPDF_PAGEOBJ_IMAGE:
                drawings += 1
                segments += _outline_segments(handle)
            elif picture := _picture(handle, outer, visible):
                pictures.append(picture)
                if picture.share > 0.5:
                    texts_before_scan = len(texts)
    described = (Text(text, is_painted(text), order < texts_before_scan) for order, text in enumerate(texts))
    return Content(keys, tuple(pictures), tuple(described), drawings, segments, _has_drawn_annotations(page))


def has_written_annotations(page: pdfium.PdfPage) -> bool:
    return any(kind in _WRITTEN for _, kind in _annotations(page))


def text_objects_in(handle: Handle) -> set[int]:
    return {address(leaf) for leaf, kind, _ in _leaves(handle) if kind == raw.FPDF_PAGEOBJ_TEXT}


def pictures_in(handle: Handle, visible: tuple[float, ...]) -> Iterator[Picture]:
    for leaf, kind, outer in _leaves(handle):
        if kind == raw.FPDF_PAGEOBJ_IMAGE and (picture := _picture(leaf, outer, visible)):
            yield picture


def _outline_segments(path: Handle) -> int:
    count: int = raw.FPDFPath_CountSegments(path)
    return count if count > 6 else 0


def _has_drawn_annotations(page: pdfium.PdfPage) -> bool:
    for annotation, kind in _annotations(page):
        if kind in _UNSEEN or raw.FPDFAnnot_GetFlags(annotation) & _NOT_SHOWN:
            continue
        segments = 0
        for index in range(raw.FPDFAnnot_GetObjectCount(annotation)):
            for leaf, leaf_kind, _ in _leaves(raw.FPDFAnnot_GetObject(annotation, index)):
                # The curves of other annotations are scribbles, clouds and the ends of highlights.
                segments += _outline_segments(leaf) if kind in _WRITTEN else 0
                if leaf_kind == raw.FPDF_PAGEOBJ_IMAGE or segments >= OUTLINE_SEGMENTS:
                    return True
    return False


def _leaves(
    handle: Handle, outer: pdfium.PdfMatrix | None = None
) -> Iterator[tuple[Handle, int, pdfium.PdfMatrix | None]]:
    """The objects inside any forms, in painting order, each with its kind and its forms' matrix."""
    kind = raw.FPDFPageObj_GetType(handle)
    if kind != raw.FPDF_PAGEOBJ_FORM:
        yield handle, kind, outer
        return
    matrix = matrix_of(handle, outer)
    for index in range(raw.FPDFFormObj_CountObjects(handle)):
        yield from _leaves(raw.FPDFFormObj_GetObject(handle, index), matrix)


def matrix_of(handle: Handle, outer: pdfium.PdfMatrix | None) -> pdfium.PdfMatrix:
    own = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(handle, own)
    matrix = pdfium.PdfMatrix.from_raw(own)
    return matrix if outer is None else matrix.multiply(outer)


def _picture(handle: Handle, outer: pdfium.PdfMatrix | None, visible: tuple[float, ...]) -> Picture | None:
    matrix = matrix_of(handle, outer)
    left, bottom, right, top = matrix.on_rect(0, 0, 1, 1)
    across = min(right, visible[2]) - max(left, visible[0])
    down = min(top, visible[3]) - max(bottom, visible[1])
    if across <= 0 or down <= 0 or matrix.a * matrix.d == matrix.b * matrix.c:
        return None
    width, height = ctypes.c_uint(), ctypes.c_uint()
    raw.FPDFImageObj_GetImagePixelSize(handle, width, height)
    check_pixels(width.value, height.value)
    share = across * down / ((visible[2] - visible[0]) * (visible[3] - visible[1]))
    return Picture(handle, width.value, height.value, matrix, share, outer is not None)


def is_painted(text: Handle) -> bool:
    mode = raw.FPDFTextObj_GetTextRenderMode(text)
    red, green, blue, alpha = (ctypes.c_uint(255) for _ in range(4))
    raw.FPDFPageObj_GetFillColor(text, red, green, blue, alpha)
    return mode not in _UNPAINTED and not (mode == raw.FPDF_TEXTRENDERMODE_FILL and alpha.value == 0)


def _annotations(page: pdfium.PdfPage) -> Iterator[tuple[Handle, int]]:
    """Each annotation, which is open until the next, and its kind."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            yield annotation, raw.FPDFAnnot_GetSubtype(annotation)
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
