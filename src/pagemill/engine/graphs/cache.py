"""Files that can always be made again: written atomically, checked when read, capped in size."""

import contextlib
import logging
import os
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

log = logging.getLogger(__name__)

MAX_BYTES = 2**30


class DerivedCache:
    def __init__(self, cache_folder: Path, max_bytes: int = MAX_BYTES) -> None:
        self.folder = cache_folder / "derived"
        self._max_bytes = max_bytes

    def get(self, name: str, build: Callable[[], bytes]) -> bytes:
        """The entry's content, built now if it is missing or damaged."""
        if (content := self.read(name)) is None:
            content = build()
            self.write(name, content)
        return content

    def read(self, name: str) -> bytes | None:
        path = self.folder / name
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        content = stored[4:]
        if stored[:4] != _checksum(name, content):
            log.warning("%s is damaged and will be made again", path)
            return None
        with contextlib.suppress(OSError):
            path.touch()
        return content

    def write(self, name: str, content: bytes) -> None:
        """Store an entry. A cache that cannot be written only makes the next start slower."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            handle, partial = tempfile.mkstemp(dir=self.folder, suffix=".partial")
            try:
                with os.fdopen(handle, "wb") as stream:
                    stream.writelines([_checksum(name, content), content])
                os.replace(partial, self.folder / name)
            finally:
                Path(partial).unlink(missing_ok=True)
        except OSError as error:
            log.warning("Cannot write to the cache in %s (%s); set PAGEMILL_CACHE_DIR", self.folder, error)
        else:
            self._trim()

    def entries(self) -> dict[Path, os.stat_result]:
        found = {}
        for path in self.folder.glob("*"):
            with contextlib.suppress(OSError):  # Another worker may be trimming.
                found[path] = path.stat()
        return found

    def _trim(self) -> None:
        total = 0
        for path, stat in sorted(self.entries().items(), key=lambda entry: -entry[1].st_mtime_ns):
            total += stat.st_size
            if total > self._max_bytes:
                with contextlib.suppress(OSError):
                    path.unlink()


def _checksum(name: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(4)
