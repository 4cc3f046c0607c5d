"""TIFF and BigTIFF.

The chain of page directories is walked here, because Pillow ends it in silence where a file is cut
short, takes thumbnails for pages, and lets one odd page block all the later ones.
"""

import struct
from dataclasses import dataclass, replace

from PIL import Image, ImageChops
from PIL import TiffImagePlugin as tags

from pagemill.documents.embeddable import EmbeddableImage, take
from pagemill.documents.grey import to_one_channel, to_rgb
from pagemill.documents.limits import check_pages, check_pixels
from pagemill.documents.pixel_array import decoded
from pagemill.documents.raster import ImageDocument, square_pixels, square_size
from pagemill.documents.source import Source, damaged
from pagemill.errors import DocumentError

_NEW_SUBFILE_TYPE, _SUBFILE_TYPE, _ORIENTATION = 254, 255, 274
_REDUCED, _PAGE, _MASK = 1, 2, 4
_INTEGERS = {1: "B", 3: "H", 4: "I", 16: "Q"}
_CHUNK = 2**22
# Pillow looks for BigTIFF's mark in the third byte whatever the byte order, so it is shown this.
_BIG_ENDIAN_BIG = b"MM+\0"
tags.PREFIXES.append(_BIG_ENDIAN_BIG)


@dataclass(frozen=True, slots=True)
class _Directory:
    offset: int
    width: int
    height: int
    is_reduced: bool
    is_mask: bool
    next_offset: int


class _Page(tags.TiffImageFile):
    def getexif(self) -> Image.Exif:
        """The orientation alone. Parsing the rest fails on big-endian BigTIFF and on broken metadata."""
        exif = Image.Exif()
        exif[_ORIENTATION] = self.tag_v2.get(_ORIENTATION, 1)
        return exif

    def load_prepare(self) -> None:
        super().load_prepare()
        self.im.putpixel((0, 0), 1)

    def load_end(self) -> None:
        # When libtiff rejects a directory, Pillow reports success and leaves the image as prepared.
        if self.use_load_libtiff and self.size != (1, 1) and self.im.getbbox(False) == (0, 0, 1, 1):
            raise damaged("This page of the TIFF cannot be decoded")
        super().load_end()


def _is_negative(stored: tags.TiffImageFile) -> bool:
    """Whether zero is white, which Pillow heeds only up to 8 bits."""
    return stored.mode.startswith("I;16") and stored.tag_v2.get(tags.PHOTOMETRIC_INTERPRETATION) == 0


class TiffDocument(ImageDocument):
    """Where the chain breaks there is one more page, which fails, so that the loss is on record."""

    def __init__(self, source: Source) -> None:
        self._source = source
        header = source.read(0, 16)
        self._order = "<" if header.startswith(b"II") else ">"
        self._big = b"+" in header[2:4]
        self._pointer = struct.Struct(self._order + ("Q" if self._big else "I"))
        self._magic = header[: self._pointer.size].replace(b"MM\0+", _BIG_ENDIAN_BIG)
        self._pages, broken = self._walk(self._pointer.unpack_from(header, len(self._magic))[0])
        if not self._pages:
            raise damaged("The TIFF is damaged or cut short before its first page")
        self.page_count = len(self._pages) + broken
        # Among pages that fit, one that is too large fails alone.
        smallest = min(self._pages, key=lambda page: page.width * page.height)
        check_pixels(smallest.width, smallest.height)

    def _walk(self, offset: int) -> tuple[list[_Directory], bool]:
        chain: dict[int, _Directory] = {}
        while offset and offset not in chain and (directory := self._directory(offset)):
            chain[offset] = directory
            check_pages(len(chain))
            offset = directory.next_offset
        images = [directory for directory in chain.values() if not directory.is_mask]
        pages = [image for image in images if not image.is_reduced] or images
        return pages, bool(offset) and offset not in chain

    def _directory(self, offset: int) -> _Directory | None:
        counter = struct.Struct(self._order + ("Q" if self._big else "H"))
        entry = struct.Struct(self._order + ("HHQ8s" if self._big else "HHI4s"))
        try:
            (count,) = counter.unpack(self._source.read(offset, counter.size))
            length = min(count, 0xFFFF) * entry.size
            table = self._source.read(offset + counter.size, length + self._pointer.size)
            (next_offset,) = self._pointer.unpack_from(table, length)
            values = {
                tag: struct.unpack_from(self._order + _INTEGERS[kind], value)[0]
                for tag, kind, _, value in entry.iter_unpack(table[:length])
                if tag <= tags.IMAGELENGTH and kind in _INTEGERS
            }
        except struct.error:
            return None
        role = values.get(_NEW_SUBFILE_TYPE, 0)
        reduced = role & (_REDUCED | _PAGE) == _REDUCED or values.get(_SUBFILE_TYPE) == 2
        width, height = values.get(tags.IMAGEWIDTH, 0), values.get(tags.IMAGELENGTH, 0)
        return _Directory(offset, width, height, reduced, bool(role & _MASK), next_offset)

    def load_scan(self, number: int, *, archival: bool) -> EmbeddableImage:
        stored = self._stored(number)
        orientation = stored.tag_v2.get(_ORIENTATION, 1)
        # Pillow states the size as turned, and applies the orientation only as it decodes.
        shown, dpi = square_size(stored.size, self._resolution(stored))
        scan = take(stored, self._source, archival=archival)
        if stored.tile and orientation in range(2, 9):
            scan = replace(scan, orientation=orientation)
        if _is_negative(stored):
            scan = replace(scan, is_inverted=True)
        if scan.bits <= 8 < max(stored.tag_v2.get(tags.BITSPERSAMPLE, (1,))) and not scan.losses:
            scan = replace(scan, losses=("Colour of more than 8 bits was reduced to 8 for the PDF.",))
        return replace(scan, shown=shown, dpi=dpi if "dpi" in stored.info else None)

    def _decode(self, number: int, *, colour: bool) -> tuple[Image.Image, float | None]:
        stored = self._stored(number)
        resolution = self._resolution(stored)
        # Pillow applies the orientation as it loads.
        image = (to_rgb if colour else to_one_channel)(decoded(stored))
        if _is_negative(stored):
            image = ImageChops.invert(image)
        image, dpi = square_pixels(image, resolution)
        return image, (dpi if "dpi" in stored.info else None)

    def _stored(self, number: int) -> tags.TiffImageFile:
        if number > len(self._pages):
            raise damaged(
                f"The TIFF is damaged or cut short after page {len(self._pages)}; "
                "this page and any later ones are missing"
            )
        stored = self._open(self._pages[number - 1])
        check_pixels(*stored.size)
        self._check_data(stored)
        return stored

    def _resolution(self, stored: Image.Image) -> tuple[float, float] | None:
        resolution = stored.info.get("dpi") or stored.info.get("resolution")
        is_sideways = stored.getexif()[_ORIENTATION] in (5, 6, 7, 8)
        return resolution[::-1] if resolution and is_sideways else resolution

    def _open(self, page: _Directory) -> tags.TiffImageFile:
        """Show Pillow a file whose first page is this one."""
        try:
            return _Page(self._source.stream(self._magic + self._pointer.pack(page.offset)))
        except SyntaxError as error:
            if not (page.width and page.height):
                raise damaged("The directory of this TIFF page is damaged") from error
            raise DocumentError(
                "unsupported_format",
                f"This TIFF page is damaged or stored in a way that cannot be decoded ({error}). "
                "Save it again as grey or RGB, with LZW or Deflate.",
            ) from error

    def _check_data(self, stored: tags.TiffImageFile) -> None:
        """Read the page's bytes once, since libtiff bypasses the source and hides what goes wrong."""
        if not stored.use_load_libtiff:
            return
        found = stored.tag_v2
        offsets = found.get(tags.STRIPOFFSETS) or found.get(tags.TILEOFFSETS) or ()
        counts = found.get(tags.STRIPBYTECOUNTS) or found.get(tags.TILEBYTECOUNTS) or ()
        for offset, count in zip(offsets, counts, strict=False):
            if offset + count > self._source.size:
                raise damaged("The TIFF is cut short inside this page")
            for start in range(offset, offset + count, _CHUNK):
                self._source.read(start, min(_CHUNK, offset + count - start))
                if self._source.fault:
                    raise self._source.fault
