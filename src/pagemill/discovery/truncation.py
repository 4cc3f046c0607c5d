"""Whether a file has reached the end that its format promises. Nothing is decoded.

A copy that pauses looks finished by size and time, and its writer may be on another host.
"""

import os
import re
import struct
import zipfile
from collections.abc import Callable

from pagemill.documents.limits import MAX_PAGES
from pagemill.documents.sniff import HEAD_BYTES, sniff

_BLOCK = 1 << 16
_TIFF_TYPE_BYTES = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}
# The tags of strips' and tiles' offsets, and of their lengths.
_TIFF_DATA_TAGS = {273: 279, 324: 325}
_UNSIGNED = {1: "B", 2: "H", 4: "I", 8: "Q"}
_PNM_HEADER = re.compile(rb"P([456])(?:\s|#.*\n)+(\d+)\s+(\d+)\s(?:(?<=\s)\s*(\d+)\s)?")


class _ShortError(Exception):
    """The file points beyond its end."""


class _File:
    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self.read = read
        self.size = size
        self.head = read(0, HEAD_BYTES)
        self.tail = read(max(0, size - _BLOCK), _BLOCK)

    def unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        count = struct.calcsize(layout)
        if offset + count > self.size or len(data := self.read(offset, count)) < count:
            raise _ShortError
        return struct.unpack(layout, data)


def is_whole(path: str) -> bool:
    """False also for a file of no known format, whose first bytes may be yet to come. Raises OSError."""
    with open(path, "rb") as opened:

        def read(offset: int, count: int) -> bytes:
            opened.seek(offset)
            return opened.read(count)

        if read(0, 2) == b"PK":
            return zipfile.is_zipfile(opened)
        file = _File(read, os.fstat(opened.fileno()).st_size)
        try:
            return _ends(sniff(file.head), file)
        except (_ShortError, struct.error):
            return False


def _ends(kind: str | None, file: _File) -> bool:
    match kind:
        case "pdf":
            _, mark, rest = file.tail.rpartition(b"%%EOF")
            # A linearised file has an early end mark of its own, and states its length.
            stated = re.search(rb"/Linearized\b[^>]*?/L\s+(\d+)", file.head)
            return bool(mark) and b" obj" not in rest and not (stated and int(stated[1]) > file.size)
        case "tiff":
            return _tiff_ends(file)
        case "jpeg":
            return _jpeg_ends(file)
        case "png":
            return b"IEND\xaeB`\x82" in file.tail
        case "jpeg2000":
            return file.tail.endswith(b"\xff\xd9") or (file.head[0] == 0 and _boxes_end(file))
        case "avif" | "heic":
            return _boxes_end(file)
        case "gif":
            return file.tail.rstrip(b"\0").endswith(b"\0;")
        case "webp":
            return file.unpack("<I", 4)[0] + 8 <= file.size
        case "bmp":
            return file.unpack("<I", 2)[0] <= file.size
        case "pnm" if header := _PNM_HEADER.match(file.head):
            width, height = int(header[2]), int(header[3])
            row = (width + 7) // 8 if header[1] == b"4" else width * (3 if header[1] == b"6" else 1)
            wide = header[1] != b"4" and int(header[4] or 0) > 255
            return header.end(3 if header[1] == b"4" else 0) + row * height * (1 + wide) <= file.size
    return kind is not None


def _jpeg_ends(file: _File) -> bool:
    # The end mark counts only after the image data begins: a thumbnail before it has one too.
    offset = 2
    while (segment := file.unpack(">BBH", offset))[1] != 0xDA:
        if segment[0] != 0xFF:
            break
        offset += 1 if segment[1] == 0xFF else 2 + segment[2]
    # Backwards, as it is mostly last; but cameras append depth maps and whole films.
    starts = range(offset, file.size, _BLOCK)
    return any(b"\xff\xd9" in file.read(start, _BLOCK + 1) for start in reversed(starts))


def _boxes_end(file: _File) -> bool:
    offset, has_data = 0, False
    while offset < file.size:
        (length,) = file.unpack(">I", offset)
        has_data |= file.read(offset + 4, 4) in (b"mdat", b"jp2c")
        length = file.unpack(">Q", offset + 8)[0] if length == 1 else length
        if length < 8:
            return False
        offset += length
    return has_data and offset == file.size


def _tiff_ends(file: _File) -> bool:
    order = "<" if file.head[:1] == b"I" else ">"
    big = b"+" in file.head[2:4]
    word, counter, width = ("Q", "Q", 8) if big else ("I", "H", 4)
    (offset,) = file.unpack(order + word, width)
    seen: set[int] = set()
    while offset and offset not in seen and len(seen) < MAX_PAGES:
        seen.add(offset)
        (count,) = file.unpack(order + counter, offset)
        offset += struct.calcsize(counter)
        if not 0 < count < 1 << 16:
            return False
        lists = {}
        for _ in range(count):
            tag, kind, length, pointer = file.unpack(f"{order}HH{word}{word}", offset)
            each = _TIFF_TYPE_BYTES.get(kind, 1)
            start = pointer if each * length > width else offset + 4 + width
            if start + each * length > file.size:
                return False
            if tag in (*_TIFF_DATA_TAGS, *_TIFF_DATA_TAGS.values()):
                lists[tag] = file.unpack(f"{order}{min(length, 1 << 20)}{_UNSIGNED[each]}", start)
            offset += 4 + 2 * width
        for starts, lengths in _TIFF_DATA_TAGS.items():
            if any(
                a + b > file.size for a, b in zip(lists.get(starts, ()), lists.get(lengths, ()), strict=False)
            ):
                return False
        (offset,) = file.unpack(order + word, offset)
    return bool(seen)
