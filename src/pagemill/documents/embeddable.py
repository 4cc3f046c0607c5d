"""A page of an image file in a form that a PDF can hold: its own compressed data, or else a lossless copy."""

import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from PIL import Image
from PIL import TiffImagePlugin as tags

from pagemill.documents.grey import to_grey, to_rgb
from pagemill.documents.jp2 import as_jp2, is_archival_jp2
from pagemill.documents.source import Source
from pagemill.documents.transparency import find_light_print

_CHANNELS = {"1": 1, "L": 1, "P": 1, "I;16": 1, "RGB": 3, "CMYK": 4}
_PROFILE_SPACES = {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}
# Baseline, extended and progressive. PDF viewers lack arithmetic and lossless JPEG.
_PDF_JPEG_FRAMES = (0xC0, 0xC1, 0xC2)
_OTHER_JPEG_FRAMES = (0xC3, 0xC5, 0xC6, 0xC7, 0xC9, 0xCA, 0xCB, 0xCD, 0xCE, 0xCF)
_ADOBE_RGB_MARKER = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0"
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_T6_OPTIONS = 293
# Each strip or tile becomes an image of its own, and viewers crawl through thousands.
_MOST_PIECES = 1024


@dataclass(frozen=True, slots=True)
class Piece:
    left: int
    top: int
    width: int
    height: int
    data: bytes


@dataclass(frozen=True, slots=True)
class EmbeddableImage:
    """`width` by `height` stored pixels, which `orientation` (as in EXIF) turns into `shown` square ones.

    `alpha` is deflated, a byte to a pixel, and `ground` the grey level that must lie behind it. `losses` are
    sentences on what could not be kept.
    """

    width: int
    height: int
    codec: Literal["jpeg", "jpeg2000", "g4", "png", "deflate"]
    pieces: tuple[Piece, ...]
    channels: int
    bits: int = 8
    is_inverted: bool = False
    palette: bytes = b""
    alpha: bytes | None = None
    ground: int = 255
    profile: bytes = b""
    orientation: int = 1
    shown: tuple[int, int] = (0, 0)
    dpi: float | None = None
    losses: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layer:
    """An image, and where it lies as shares of the scan's width and height."""

    image: EmbeddableImage
    area: tuple[float, float, float, float] = (0, 0, 1, 1)

    @property
    def size(self) -> int:
        return sum(len(piece.data) for piece in self.image.pieces)


def take(stored: Image.Image, source: Source, *, archival: bool) -> EmbeddableImage:
    """From an image that is opened but not yet decoded. `archival` keeps to what PDF/A allows."""
    profile = stored.info.get("icc_profile")
    lifted = _lift(stored, source)
    if archival and lifted and lifted.codec == "jpeg2000" and not is_archival_jp2(lifted.pieces[0].data):
        lifted = None
    scan = _with_profile(lifted or _encode(stored), profile)
    if archival and scan.channels == 4 and not scan.profile:
        loss = "CMYK without a colour profile, which PDF/A forbids, was converted to RGB for that output."
        return replace(_encode(to_rgb(stored)), losses=(loss,))
    return scan


def _lift(stored: Image.Image, source: Source) -> EmbeddableImage | None:
    """The image's own data, if a PDF can take it as it is."""
    if stored.mode not in _CHANNELS or stored.has_transparency_data:
        return None
    if isinstance(stored, tags.TiffImageFile):
        return _lift_tiff(stored, source)
    if stored.format in ("JPEG", "MPO"):
        data = source.read(0, source.size)
        if not _is_pdf_jpeg(data):
            return None
        data += b"" if b"\xff\xd9" in data[-4096:] else b"\xff\xd9"
        # Like Pillow, which reads the page, take CMYK to be inverted as Adobe's programs write it.
        return replace(_whole(stored, "jpeg", data), is_inverted=stored.mode == "CMYK")
    if stored.format == "JPEG2000" and stored.mode in ("L", "I;16", "RGB"):
        return _whole(
            stored, "jpeg2000", as_jp2(source.read(0, source.size), stored.size, _CHANNELS[stored.mode])
        )
    return _lift_png(stored, source.read(0, source.size)) if stored.format == "PNG" else None


def _encode(image: Image.Image) -> EmbeddableImage:
    """Decode an image, and compress it without loss."""
    image.load()
    if image.has_transparency_data:
        layered = image.convert("LA" if image.mode in ("1", "L", "LA") else "RGBA")
        if image.mode.startswith("I") or layered.getchannel("A").getextrema() == (255, 255):
            alpha = None
        else:
            alpha = zlib.compress(layered.getchannel("A").tobytes())
        plain = image.copy() if image.mode.startswith("I") else layered.convert(layered.mode[:-1])
        plain.info.clear()
        light = find_light_print(layered) if alpha else None
        return replace(_encode(plain), alpha=alpha, ground=light.ground if light else 255)
    if image.mode == "1":
        return encode_g4(image)
    if image.mode == "CMYK":
        return _whole(image, "deflate", zlib.compress(image.tobytes()))
    if image.mode.startswith("I;16"):
        # Scanners put 10, 12 or 14 bits in 16, which would show nearly black.
        values = np.asarray(image).astype(np.uint16)
        image = Image.fromarray(values << (16 - max(8, int(values.max()).bit_length())))
    elif image.mode not in _CHANNELS:
        loss = f"Pixels of the kind {image.mode} were converted to 8-bit grey or RGB for the PDF."
        return replace(_encode(to_grey(image) if image.mode in ("I", "F") else to_rgb(image)), losses=(loss,))
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=3, icc_profile=None)
    scan = _lift_png(image, png.getvalue())
    assert scan is not None
    return scan


def _with_profile(scan: EmbeddableImage, profile: object) -> EmbeddableImage:
    """Attach an ICC profile if it is one that PDF knows, and fits the pixels."""
    fits = (
        isinstance(profile, bytes)
        and len(profile) >= 128
        and profile[8] <= 4
        and profile[12:16] in (b"scnr", b"mntr", b"prtr", b"spac")
        and profile[16:20] == _PROFILE_SPACES[3 if scan.palette else scan.channels]
    )
    return replace(scan, profile=profile) if fits and isinstance(profile, bytes) else scan


def _whole(
    image: Image.Image, codec: Literal["jpeg", "jpeg2000", "png", "deflate"], data: bytes
) -> EmbeddableImage:
    return EmbeddableImage(*image.size, codec, (Piece(0, 0, *image.size, data),), _CHANNELS[image.mode])


def _is_pdf_jpeg(data: bytes) -> bool:
    at = 2
    while at + 4 < len(data) and data[at] == 0xFF:
        marker = data[at + 1]
        if marker in _PDF_JPEG_FRAMES or marker in _OTHER_JPEG_FRAMES:
            return marker in _PDF_JPEG_FRAMES and data[at + 4] == 8
        at += 1 if marker == 0xFF else 2 + int.from_bytes(data[at + 2 : at + 4])
    return False


def _lift_png(image: Image.Image, data: bytes) -> EmbeddableImage | None:
    bits, is_interlaced = data[24], data[28]
    if is_interlaced:
        return None
    chunks = list(_png_chunks(data))
    rows = b"".join(content for name, content in chunks if name == b"IDAT")
    palette = b"".join(content for name, content in chunks if name == b"PLTE" and image.mode == "P")
    return replace(_whole(image, "png", rows), bits=bits, palette=palette)


def _png_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    at = 8
    while at + 8 <= len(data) and (name := data[at + 4 : at + 8]) != b"IEND":
        end = at + 8 + int.from_bytes(data[at : at + 4])
        yield name, memoryview(data)[at + 8 : end]
        at = end + 4


def _lift_tiff(stored: tags.TiffImageFile, source: Source) -> EmbeddableImage | None:
    found = stored.tag_v2
    compression, photometric = stored.info.get("compression"), found.get(tags.PHOTOMETRIC_INTERPRETATION, 0)
    is_g4 = compression == "group4" and stored.mode == "1" and not found.get(_T6_OPTIONS, 0)
    is_jpeg = compression == "jpeg" and photometric in (1, 2, 6) and found.get(tags.PLANAR_CONFIGURATION) != 2
    if not (is_g4 or (is_jpeg and found.get(tags.SAMPLESPERPIXEL, 1) == _CHANNELS[stored.mode])):
        return None
    width, height = found[tags.IMAGEWIDTH], found[tags.IMAGELENGTH]
    is_tiled = tags.TILEOFFSETS in found
    across = found.get(tags.TILEWIDTH, width)
    down = found.get(tags.TILELENGTH) or found.get(tags.ROWSPERSTRIP) or height
    offsets = found.get(tags.TILEOFFSETS if is_tiled else tags.STRIPOFFSETS, ())
    counts = found.get(tags.TILEBYTECOUNTS if is_tiled else tags.STRIPBYTECOUNTS, ())
    corners = [(left, top) for top in range(0, height, down) for left in range(0, width, across)]
    if not (len(corners) == len(offsets) == len(counts) <= _MOST_PIECES and all(counts)):
        return None
    pieces = []
    for (left, top), offset, count in zip(corners, offsets, counts, strict=True):
        data, rows = source.read(offset, count), down if is_tiled else min(down, height - top)
        if is_jpeg:
            # The strips share their tables, which each needs to stand alone.
            marker = _ADOBE_RGB_MARKER if photometric == 2 else b""
            data = data[:2] + marker + found.get(tags.JPEGTABLES, b"")[2:-2] + data[2:]
            if not _is_pdf_jpeg(data):
                return None
            # Some programs fill the last strip up.
            rows = Image.open(io.BytesIO(data), formats=["JPEG"]).height
        elif found.get(tags.FILLORDER) == 2:
            data = data.translate(_REVERSED_BITS)
        pieces.append(Piece(left, top, across, rows, data))
    if is_jpeg:
        return EmbeddableImage(width, height, "jpeg", tuple(pieces), _CHANNELS[stored.mode])
    return EmbeddableImage(width, height, "g4", tuple(pieces), 1, bits=1, is_inverted=photometric == 1)


def encode_g4(image: Image.Image) -> EmbeddableImage:
    tiff = io.BytesIO()
    # A copy, so that the tags of the file that it came from stay behind.
    plain = image.copy()
    plain.info.clear()
    plain.save(tiff, "TIFF", compression="group4", strip_size=2**31 - 1)
    found = tags.TiffImageFile(io.BytesIO(tiff.getvalue())).tag_v2
    (offset,), (count,) = found[tags.STRIPOFFSETS], found[tags.STRIPBYTECOUNTS]
    piece = Piece(0, 0, *image.size, tiff.getvalue()[offset : offset + count])
    is_inverted = found[tags.PHOTOMETRIC_INTERPRETATION] == 1
    return EmbeddableImage(*image.size, "g4", (piece,), 1, bits=1, is_inverted=is_inverted)
