"""Rewrite directml_operators.json from a wheel: `python -m tests.engine.directml_operators WHEEL`.

The wheel comes from `pip download --no-deps --platform win_amd64 onnxruntime-directml`. Its library cannot be
loaded on Linux, so the table `operatorRegistrationInformationTable` is read from the file. The offsets are
those of release 1.24.4.
"""

import json
import struct
import sys
import zipfile
from pathlib import Path

TABLE = Path(__file__).with_suffix(".json")
_LIBRARY = "onnxruntime/capi/onnxruntime_pybind11_state.pyd"
_ROW = struct.Struct("<Qi4xQ56xQQQQ48x")
# Bit positions in the enum SupportedTensorDataTypes, for the types that pagemill's graphs use.
_TYPE_BITS = {"float": 1, "uint8": 4, "int32": 8, "int64": 9}


def _loaded(library):
    """The sections at their relative addresses, and the address that the pointers in them start from."""
    (header,) = struct.unpack_from("<I", library, 0x3C)
    sections, optional_size, base = struct.unpack_from("<6xH12xH26xQ", library, header)
    image = bytearray()
    for index in range(sections):
        address, size, start = struct.unpack_from(
            "<12xIII", library, header + 24 + optional_size + 40 * index
        )
        image = image.ljust(address, b"\0") + library[start : start + size]
    return bytes(image), base


def registered(library):
    """{"domain:operator:version": {type parameter: its types}}"""
    image, base = _loaded(library)

    def text(pointer):
        return image[pointer - base : image.index(b"\0", pointer - base)].decode()

    def array(pointer, count):
        return struct.unpack_from(f"<{count}Q", image, pointer - base)

    def is_row(offset):
        name, version, domain, names, _, masks, _ = _ROW.unpack_from(image, offset)
        return all(0 < p - base < len(image) for p in (name, domain)) and 0 < version < 30 and names == masks

    offset = image.index(struct.pack("<Q", base + image.index(b"\0GatherElements\0") + 1))
    while is_row(offset - _ROW.size):
        offset -= _ROW.size
    found = {}
    while is_row(offset):
        name, version, domain, count, names, _, masks = _ROW.unpack_from(image, offset)
        parameters = found.setdefault(f"{text(domain)}:{text(name)}:{version}", {})
        for parameter, mask in zip(array(names, count), array(masks, count), strict=True):
            types = parameters.setdefault(text(parameter), [])
            types += [kind for kind, bit in _TYPE_BITS.items() if mask >> bit & 1 and kind not in types]
        offset += _ROW.size
    return found


if __name__ == "__main__":
    with zipfile.ZipFile(sys.argv[1]) as wheel:
        table = registered(wheel.read(_LIBRARY))
    rows = (f"{json.dumps(key)}: {json.dumps(types)}" for key, types in sorted(table.items()))
    TABLE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
