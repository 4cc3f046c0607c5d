"""Local files and folders as a multipart body, with one file open at a time."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pagemill.errors import UsageError, shorten
from pagemill.request import MAX_DEPTH
from pagemill.storage.locations import DRAFT_PREFIX, is_within, resolve_child

_CHUNK_BYTES = 1 << 20
_ESCAPES = str.maketrans(dict.fromkeys('"\\\r\n', "_"))


class MultipartBody:
    """May be iterated again, for another attempt."""

    def __init__(self, job: dict[str, Any], paths: Iterable[Path]) -> None:
        self._boundary = secrets.token_hex(16)
        self._first = self._head('name="job"') + json.dumps(job).encode()
        self._last = f"\r\n--{self._boundary}--\r\n".encode()
        try:
            self._files = [
                (b"\r\n" + self._head(f'name="files"; filename="{name}"'), file, file.stat().st_size)
                for path in paths
                for name, file in _named_files(path)
            ]
        except OSError as error:
            raise _unreadable(error) from None

    @property
    def headers(self) -> dict[str, str]:
        length = len(self._first + self._last) + sum(len(head) + size for head, _, size in self._files)
        return {
            "Content-Type": f"multipart/form-data; boundary={self._boundary}",
            "Content-Length": str(length),
        }

    def __iter__(self) -> Iterator[bytes]:
        yield self._first
        for head, path, left in self._files:
            yield head
            try:
                with path.open("rb") as file:
                    while chunk := file.read(min(left, _CHUNK_BYTES)):
                        left -= len(chunk)
                        yield chunk
                    if left or file.read(1):
                        raise UsageError(f"{path} changed while it was sent. Submit it when it is complete.")
            except OSError as error:
                raise _unreadable(error) from None
        yield self._last

    def _head(self, options: str) -> bytes:
        head = f"--{self._boundary}\r\nContent-Disposition: form-data; {options}\r\n\r\n"
        return head.encode(errors="replace")


def _unreadable(error: OSError) -> UsageError:
    return UsageError(f"Cannot read the source {error.filename}: {error.strerror}.")


def _named_files(path: Path) -> list[tuple[str, Path]]:
    """A folder's files are named from the folder's own name on, which has the server keep their tree."""
    if not path.is_dir():
        path.stat()
        if not path.is_file():
            raise UsageError(f"The source {path} is neither a file nor a folder. Save it to a file first.")
        return [(path.name.translate(_ESCAPES), path)]
    top = path.resolve().name or "folder"
    found = [
        (f"{top}/{name}".translate(_ESCAPES), file)
        for name, file in _walk(path, "", (os.path.realpath(path),))
    ]
    if not found:
        raise UsageError(f"The folder {path} holds no file.")
    return found


def _walk(folder: Path, prefix: str, ancestors: tuple[str, ...]) -> Iterator[tuple[str, Path]]:
    """`ancestors` are resolved, and end with the folder itself."""
    if len(ancestors) > MAX_DEPTH + 1:
        raise UsageError(f"{shorten(str(folder), 100)} is over {MAX_DEPTH} folders deep. Move it higher up.")
    for name in sorted(os.listdir(folder)):
        if name.startswith(DRAFT_PREFIX):
            continue
        path = folder / name
        if path.is_file():
            yield prefix + name, path
        elif path.is_dir():
            real = resolve_child(ancestors[-1], name)
            is_link = real != os.path.join(ancestors[-1], name)
            if not (is_link and any(is_within(ancestor, real) for ancestor in ancestors)):
                yield from _walk(path, f"{prefix}{name}/", (*ancestors, real))
