"""Local files and folders as a multipart body, with one file open at a time."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pagemill.errors import UsageError

_CHUNK_BYTES = 1 << 20
_ESCAPES = str.maketrans(dict.fromkeys('"\\\r\n', "_"))


class Form:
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
    found = [(f"{top}/{name}".translate(_ESCAPES), file) for name, file in _walk(path, "", ())]
    if not found:
        raise UsageError(f"The folder {path} holds no file.")
    return found


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
    real = folder.resolve()
    if any(ancestor.is_relative_to(real) for ancestor in above):
        return
    for name in sorted(os.listdir(folder)):
        if (folder / name).is_dir():
            yield from _walk(folder / name, f"{prefix}{name}/", (*above, real))
        elif (folder / name).is_file():
            yield prefix + name, folder / name
