"""What an input's outputs are called."""

import hashlib
import itertools
import os
import posixpath
import unicodedata
from collections.abc import Iterator

# File systems allow 255 bytes, and the longest suffix is like ".100000.page.xml".
_MAX_NAME_BYTES = 230


def output_names(path: str) -> Iterator[str]:
    """Names for the outputs of `a/scan.tif`, best first: a/scan, a/scan.tif, a/scan.tif-2 and so on."""
    folder, name = posixpath.split(path)
    stem, extension = posixpath.splitext(name)
    # In "Report 12.03.1954" the last part is not an extension.
    first = [stem, name] if extension and not extension[1:].isdigit() else [name]
    for candidate in itertools.chain(first, (f"{name}-{n}" for n in itertools.count(2))):
        yield posixpath.join(folder, _shorten(candidate))


def fold(name: str) -> str:
    """Equal for names that Windows or macOS would take for the same file."""
    return unicodedata.normalize("NFC", name).casefold()


def _shorten(name: str) -> str:
    if len(os.fsencode(name)) <= _MAX_NAME_BYTES:
        return name
    mark = "~" + hashlib.sha256(os.fsencode(name)).hexdigest()[:8]
    while len(os.fsencode(name + mark)) > _MAX_NAME_BYTES:
        name = name[:-1]
    return name + mark
