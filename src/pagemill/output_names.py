"""What an input's outputs are called."""

import bisect
import hashlib
import os
import posixpath
import unicodedata
from collections.abc import Callable, Iterator

# File systems allow 255 bytes, and the longest suffix is like ".100000.page.xml".
_MAX_NAME_BYTES = 230
_UNNUMBERED = 2


def output_names(path: str) -> Iterator[str]:
    """Names for the outputs of `a/scan.tif`, best first: a/scan, a/scan.tif, a/scan.tif-2 and so on."""
    return unused_names(path, lambda name: False)


def unused_names(path: str, is_taken: Callable[[str], bool], rank: int = 0) -> Iterator[str]:
    """Those of `output_names`, from `rank` on, that are not taken.

    A run of taken names is crossed in doubling steps and then by bisection, so a gap in a long one may be
    passed over.
    """

    def is_free(rank: int) -> bool:
        return not is_taken(_name(path, rank))

    while True:
        step = 1
        while not is_free(rank + step - 1):
            rank, step = rank + step, step * 2 if rank > _UNNUMBERED else 1
        rank += bisect.bisect_left(range(rank, rank + step - 1), True, key=is_free)
        yield _name(path, rank)
        rank += 1


def _name(path: str, rank: int) -> str:
    folder, name = posixpath.split(path.removesuffix("/"))
    stem, extension = (name, "") if path.endswith("/") else posixpath.splitext(name)
    # In "Report 12.03.1954" the last part is not an extension.
    first = [stem, name] if extension and not extension[1:].isdigit() else [name]
    candidate = first[rank] if rank < len(first) else f"{name}-{rank - len(first) + 2}"
    return posixpath.join(folder, _shorten(candidate))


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
