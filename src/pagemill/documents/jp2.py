"""The boxes around a JPEG 2000 codestream."""

import struct
from collections.abc import Iterator

_SIGNATURE = b"\0\0\0\x0cjP  \r\n\x87\n"
_SRGB, _GREY, _SYCC = 16, 17, 18
_ENUMERATED, _PROFILE = 1, 2


def as_jp2(data: bytes, size: tuple[int, int], channels: int) -> bytes:
    """PDF wants a bare codestream wrapped as a JP2 file."""
    if data.startswith(_SIGNATURE):
        return data
    depth = data[42]
    header = _box(b"ihdr", struct.pack(">IIHBBBB", size[1], size[0], channels, depth, 7, 0, 0))
    colour = _box(b"colr", struct.pack(">BBBI", _ENUMERATED, 0, 0, _SRGB if channels == 3 else _GREY))
    return (
        _SIGNATURE + _box(b"ftyp", b"jp2 \0\0\0\0jp2 ") + _box(b"jp2h", header + colour) + _box(b"jp2c", data)
    )


def is_archival_jp2(data: bytes) -> bool:
    """Whether it surely meets PDF/A-2: grey or colour, one depth for all channels, one known colour space."""
    header = next((content for name, content in _boxes(memoryview(data)) if name == b"jp2h"), None)
    if header is None or not data.startswith(_SIGNATURE):
        return False
    images, colours = ([box for name, box in _boxes(header) if name == kind] for kind in (b"ihdr", b"colr"))
    if len(images) != 1 or len(colours) != 1 or len(images[0]) < 11 or len(colours[0]) < 7:
        return False
    channels, depth = struct.unpack_from(">HB", images[0], 8)
    method, _, _, space = struct.unpack_from(">BBBI", colours[0])
    is_known = method == _PROFILE or (method == _ENUMERATED and space in (_SRGB, _GREY, _SYCC))
    return channels in (1, 3) and depth < 38 and is_known


def _box(name: bytes, content: bytes) -> bytes:
    return (len(content) + 8).to_bytes(4) + name + content


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    while (length := int.from_bytes(data[:4])) >= 8:
        yield bytes(data[4:8]), data[8:length]
        data = data[length:]
