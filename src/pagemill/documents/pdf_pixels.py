"""Choose a PDF page's resolution and get its pixels."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image

from pagemill.documents.grey import to_grey, to_rgb
from pagemill.documents.group4 import decode_group4
from pagemill.documents.limits import MAX_PIXELS
from pagemill.documents.pdf_content import Content, Picture
from pagemill.documents.pdf_keys import Group4
from pagemill.documents.pixel_array import decoded
from pagemill.documents.raster import open_jpeg
from pagemill.documents.source import damaged

_DRAWN_DPI = 300
# An A0 drawing at 300 dpi.
_DRAWN_PIXELS = 140_000_000
# An A4 page at 600 dpi, or a broadsheet at 300.
_PATCHED_PIXELS = 40_000_000
# About one line of print.
_PATCH_SHARE = 0.005
# Page sizes are often rounded to whole points, so a scan misses its page's edges by a little.
_SLACK_PIXELS = 2.5
_BILEVEL = {"CCITTFaxDecode", "JBIG2Decode"}
# By whether the image's rows run down the page, then whether x and y of the page run against it.
_TURNS = {
    (False, True, False): Image.Transpose.FLIP_LEFT_RIGHT,
    (False, False, True): Image.Transpose.FLIP_TOP_BOTTOM,
    (False, True, True): Image.Transpose.ROTATE_180,
    (True, False, False): Image.Transpose.TRANSPOSE,
    (True, True, False): Image.Transpose.ROTATE_270,
    (True, False, True): Image.Transpose.ROTATE_90,
    (True, True, True): Image.Transpose.TRANSVERSE,
}


@dataclass(frozen=True, slots=True)
class Frame:
    """The visible page in pixels. `matrix` maps user space to them."""

    width: int
    height: int
    dpi: float
    matrix: pdfium.PdfMatrix


def choose_frame(page: pdfium.PdfPage, content: Content) -> Frame:
    across, down = page.get_size()
    scale = _scale(page, content)
    width, height = max(1, round(across * scale)), max(1, round(down * scale))
    left, bottom, right, top = page.get_bbox()
    to_view = {
        0: (1, 0, 0, -1, -left, top),
        90: (0, 1, 1, 0, -bottom, -left),
        180: (-1, 0, 0, 1, right, -bottom),
        270: (0, -1, -1, 0, top, right),
    }[page.get_rotation()]
    matrix = pdfium.PdfMatrix(*to_view).scale(width / across, height / down)
    return Frame(width, height, round(scale * 72 / content.keys.user_unit, 3), matrix)


def _scale(page: pdfium.PdfPage, content: Content) -> float:
    """Pixels per unit. Bounds in dpi give way to bounds in pixels, as many page sizes are made up."""
    across, down = page.get_size()
    one_dpi = content.keys.user_unit / 72
    longest = max(across, down)
    scan = _scan_density(content)
    if scan is None:
        return min(max(_DRAWN_DPI * one_dpi, 500 / longest), math.sqrt(_DRAWN_PIXELS / (across * down)))
    if content.keys.masked_images:
        lowest = min(300 * one_dpi, 5000 / longest)
    elif content.is_only_pictures:
        lowest = min(1.0, 1000 / longest)
    else:
        lowest = min(200 * one_dpi, 3500 / longest)
    highest = min(max(601 * one_dpi, 5000 / longest), math.sqrt(MAX_PIXELS / (across * down)) * 0.999)
    scale = max(scan, lowest)
    patches = min(_patch_density(page, content, scale), math.sqrt(_PATCHED_PIXELS / (across * down)))
    return min(max(scale, patches), highest)


def _scan_density(content: Content) -> float | None:
    pictures = content.pictures + content.annotation_pictures
    total = sum(picture.share for picture in pictures)
    if total < 0.3 and not (content.pictures and content.is_only_pictures):
        return None
    density = _finest_common(pictures)
    # A small picture alone on its page must not blow up the margins.
    return density if total >= 0.3 else min(density, _DRAWN_DPI / 72)


def _patch_density(page: pdfium.PdfPage, content: Content, ground: float) -> float:
    """A copier stores the print as bilevel patches on a coarse ground, however little print there is."""
    one_dpi = content.keys.user_unit / 72
    # What is finer than a copier scans is a logo.
    finer = (picture for picture in content.pictures if 1.1 * ground < picture.density < 610 * one_dpi)
    if not (patches := [picture for picture in finer if _is_bilevel(page, picture)]):
        return 0
    density = _finest_common(patches)
    is_tiny = sum(patch.share for patch in patches) < _PATCH_SHARE
    return min(density, _DRAWN_DPI * one_dpi) if is_tiny else density


def _finest_common(pictures: Sequence[Picture]) -> float:
    """The finest resolution that a fair part of the images has. A scan may come in strips or layers."""
    total, covered = sum(picture.share for picture in pictures), 0.0
    for picture in sorted(pictures, key=lambda picture: -picture.density):
        covered += picture.share
        if covered >= total / 10:
            break
    return picture.density


def page_image(page: pdfium.PdfPage, content: Content, frame: Frame, *, colour: bool) -> Image.Image:
    """The page in mode RGB or L."""
    if (image := _lifted_scan(content, frame, colour=colour)) is not None:
        return image
    # A grey render is faster, but would lose print that differs from its ground in hue alone.
    is_scan = content.is_only_pictures or (content.picture_share > 0.7 and not content.annotation_pictures)
    grey = not colour and is_scan and all(_is_grey(page, p) for p in content.pictures)
    image = render(page, frame.width, frame.height, grey=grey)
    image = image if colour else to_grey(image)
    check_scans(content, image)
    return image


def check_scans(content: Content, rendered: Image.Image) -> None:
    """pdfium paints what it can of a damaged image, and the page would pass as blank or as whole."""
    for scan in (picture for picture in content.pictures if picture.share > 0.3):
        if (data := _jpeg_data(scan)) and b"\xff\xd9" not in data[-4096:]:
            open_jpeg(data).load()
        elif _is_mostly_white(rendered):
            _decode(scan)


def render(page: pdfium.PdfPage, width: int, height: int, *, grey: bool, notes: bool = True) -> Image.Image:
    pixels = np.full((height, width) if grey else (height, width, 3), 255, np.uint8)
    kind = raw.FPDFBitmap_Gray if grey else raw.FPDFBitmap_BGR
    bitmap = raw.FPDFBitmap_CreateEx(width, height, kind, pixels.ctypes.data, pixels.strides[0])
    if not bitmap:
        raise MemoryError(f"no room for a page of {width} by {height} pixels")
    try:
        placed = (bitmap, page, 0, 0, width, height, 0, raw.FPDF_ANNOT if notes else 0)
        raw.FPDF_RenderPageBitmap(*placed)
        if notes and page.formenv:
            raw.FPDF_FFLDraw(page.formenv, *placed)
    finally:
        raw.FPDFBitmap_Destroy(bitmap)
    return (
        Image.fromarray(pixels)
        if grey
        else Image.frombytes("RGB", (width, height), pixels.data, "raw", "BGR")
    )


def _lifted_scan(content: Content, frame: Frame, *, colour: bool) -> Image.Image | None:
    """The page's only image, if a render would just copy it pixel for pixel, at several times the cost."""
    if not (content.keys.plain_images and content.is_only_pictures and len(content.pictures) == 1):
        return None
    (picture,) = content.pictures
    clips = raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(picture.handle))
    if picture.is_nested or clips > 0 or raw.FPDFPageObj_HasTransparency(picture.handle):
        return None
    placed = picture.matrix.multiply(frame.matrix)
    a, b, c, d, _, _ = placed.get()
    sideways = abs(b) > abs(a)
    # The first row of an image lies at the top of the unit square, hence the signs of c and d.
    along_x, along_y, slant = (-c, b, abs(a) + abs(d)) if sideways else (a, -d, abs(b) + abs(c))
    width, height = (picture.height, picture.width) if sideways else (picture.width, picture.height)
    if slant > 0.5 or max(abs(abs(along_x) - width), abs(abs(along_y) - height)) > _SLACK_PIXELS:
        return None
    stored = _decode_jpeg(picture) or _decode_group4(picture, content.keys.group4) or _decode(picture)
    if stored.size != (picture.width, picture.height):
        return None
    image = to_rgb(stored) if colour else to_grey(stored)
    if (turn := _TURNS.get((sideways, along_x < 0, along_y < 0))) is not None:
        image = image.transpose(turn)
    left, top = (round(edge) for edge in placed.on_rect(0, 0, 1, 1)[:2])
    if (left, top, width, height) == (0, 0, frame.width, frame.height):
        return image
    paper = Image.new(image.mode, (frame.width, frame.height), "white")
    paper.paste(image, (left, top))
    return paper


def _filters(picture: Picture) -> list[str]:
    name = ctypes.create_string_buffer(64)
    count = raw.FPDFImageObj_GetImageFilterCount(picture.handle)
    found = (
        raw.FPDFImageObj_GetImageFilter(picture.handle, index, name, len(name)) for index in range(count)
    )
    return [name.value.decode("latin-1") for _ in found]


def _is_grey(page: pdfium.PdfPage, picture: Picture) -> bool:
    bits, space = _depth_and_space(page, picture)
    return bits == 1 or space == raw.FPDF_COLORSPACE_DEVICEGRAY


def _is_bilevel(page: pdfium.PdfPage, picture: Picture) -> bool:
    return _depth_and_space(page, picture)[0] == 1


def _depth_and_space(page: pdfium.PdfPage, picture: Picture) -> tuple[int, int]:
    """Bits to a pixel and colour space, each 0 if unknown."""
    filters = _filters(picture)
    if _BILEVEL.intersection(filters):
        return 1, 0
    if "JPXDecode" in filters:
        # Asking for its metadata would decode it.
        return 0, 0
    metadata = raw.FPDF_IMAGEOBJ_METADATA()
    raw.FPDFImageObj_GetImageMetadata(picture.handle, page, metadata)
    return metadata.bits_per_pixel, metadata.colorspace


def _is_mostly_white(image: Image.Image) -> bool:
    return bool((np.asarray(image.resize((200, 200), Image.Resampling.NEAREST)) == 255).mean() > 0.995)


def _jpeg_data(picture: Picture) -> bytes | None:
    return _coded_data(picture) if _filters(picture)[-1:] == ["DCTDecode"] else None


def _coded_data(picture: Picture) -> bytes:
    """With every filter undone but the image's own codec."""
    data = ctypes.create_string_buffer(raw.FPDFImageObj_GetImageDataDecoded(picture.handle, None, 0))
    raw.FPDFImageObj_GetImageDataDecoded(picture.handle, data, len(data))
    return data.raw


def _decode_jpeg(picture: Picture) -> Image.Image | None:
    """Pillow is faster than pdfium, and notices when the data is cut short."""
    if not (data := _jpeg_data(picture)):
        return None
    try:
        image = open_jpeg(data)
    except OSError:
        return None
    if image.mode not in ("L", "RGB") or image.size != (picture.width, picture.height):
        return None
    return decoded(image)


def _decode_group4(picture: Picture, keys: Group4 | None) -> Image.Image | None:
    if keys is None or keys.columns != picture.width or _filters(picture) != ["CCITTFaxDecode"]:
        return None
    # The picture could be an inline image, of which the keys say nothing.
    if len(data := _coded_data(picture)) != keys.length:
        return None
    return decode_group4(data, (picture.width, picture.height), is_inverted=keys.is_inverted)


def _decode(picture: Picture) -> Image.Image:
    handle = raw.FPDFImageObj_GetBitmap(picture.handle)
    if not handle:
        raise damaged("The image on this page of the PDF is damaged")
    # The image keeps the bitmap alive for as long as it shares its memory.
    image: Image.Image = pdfium.PdfBitmap.from_raw(handle).to_pil()
    return image
