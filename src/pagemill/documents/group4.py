"""Decode bare CCITT Group 4 data with libtiff, which takes half the time that pdfium does."""

import io
import struct

from PIL import Image
from PIL import TiffImagePlugin as tags

from pagemill.documents.pixel_array import decoded

_GROUP_4, _LONG = 4, 4
_HEADER = struct.Struct("<4sI")
_END_OF_BLOCK = 2 * "000000000001"
# In bytes. Some writers leave a TIFF directory after the data, which grows with the image.
_TAIL = 4096


def decode_group4(data: bytes, size: tuple[int, int], *, is_inverted: bool) -> Image.Image | None:
    """None unless the data has its end mark and decodes. `is_inverted` says that white runs are black."""
    if _END_OF_BLOCK not in format(int.from_bytes(b"\1" + data[-_TAIL:]), "b"):
        return None
    fields = {
        tags.IMAGEWIDTH: size[0],
        tags.IMAGELENGTH: size[1],
        tags.COMPRESSION: _GROUP_4,
        tags.PHOTOMETRIC_INTERPRETATION: int(is_inverted),
        tags.STRIPOFFSETS: _HEADER.size,
        tags.STRIPBYTECOUNTS: len(data),
    }
    entries = b"".join(struct.pack("<HHII", tag, _LONG, 1, value) for tag, value in fields.items())
    directory = struct.pack("<H", len(fields)) + entries + bytes(4)
    file = _HEADER.pack(b"II*\0", _HEADER.size + len(data)) + data + directory
    try:
        return decoded(tags.TiffImageFile(io.BytesIO(file)))
    except OSError:
        return None
