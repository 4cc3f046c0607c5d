"""Reading ZIP files where they lie, on a disk or in S3. A member's name is never used to write a file."""

import errno
import io
import lzma
import os
import posixpath
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pagemill.errors import DocumentError
from pagemill.settings import Settings
from pagemill.storage import s3
from pagemill.storage.locations import is_url, split_archive

MAX_MEMBERS = 100_000
MAX_MEMBER_BYTES = 8 << 30
MAX_EXPANDED_BYTES = 512 << 30
_MAX_DIRECTORY_BYTES = 32 << 20
_CHUNK = 1 << 20
_OPEN_ARCHIVES = 4
_UTF8_FLAG = 0x800
_UNPACK = "Unpack it, and submit the folder."

# By location and version, so that a page does not pay for reading the list of members.
_opened: dict[tuple[str, object], "Archive"] = {}


class Archive:
    """`entries` are its files, by names that have forward slashes and lead nowhere else."""

    def __init__(self, file: io.BufferedReader) -> None:
        with _decoding("The ZIP file"):
            self._zip = zipfile.ZipFile(file)
        listed = self._zip.infolist()
        if len(listed) > MAX_MEMBERS:
            raise _too_many()
        if sum(entry.file_size for entry in listed) > MAX_EXPANDED_BYTES:
            message = f"The ZIP file expands to over {MAX_EXPANDED_BYTES >> 30} GiB. {_UNPACK}"
            raise DocumentError("too_large", message)
        self.entries: dict[str, zipfile.ZipInfo] = {}
        for position, entry in enumerate(listed):
            *folders, last = re.split(r"[/\\]", _name(entry))
            if last not in ("", ".", ".."):
                folders = [part for part in folders if part.strip(".") and not part.endswith(":")]
                name = "/".join([*folders, last])
                stem, suffix = posixpath.splitext(name)
                self.entries[f"{stem}~{position}{suffix}" if name in self.entries else name] = entry

    def entry(self, name: str) -> zipfile.ZipInfo:
        if name not in self.entries:
            raise FileNotFoundError(errno.ENOENT, "the ZIP file has no such member")
        return self.entries[name]

    def read(self, name: str, chunk_bytes: int = _CHUNK) -> Iterator[bytes]:
        entry = self.entry(name)
        if entry.flag_bits & 1:
            raise DocumentError("unsupported_format", f"It is encrypted in its ZIP file. {_UNPACK}")
        if entry.file_size > MAX_MEMBER_BYTES:
            message = f"A member of a ZIP file may expand to {MAX_MEMBER_BYTES >> 30} GiB. {_UNPACK}"
            raise DocumentError("too_large", message)
        with _decoding("This member of the ZIP file"), self._zip.open(entry) as member:
            while chunk := member.read(chunk_bytes):
                yield chunk


def open_archive(location: str, settings: Settings) -> Archive:
    """Holds no file open. Raises OSError, or DocumentError if it is damaged or over a limit."""
    version: object
    if is_url(location):
        found = s3.connect(settings).head(location)
        size, version = found.stamp.size, found.etag
    else:
        status = os.stat(location)
        if not stat.S_ISREG(status.st_mode):
            raise DocumentError("unsupported_format", "This is no regular file.")
        size, version = status.st_size, (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
    if (archive := _opened.get((location, version))) is None:
        archive = Archive(
            _BoundedReader(_Ranges(location, size, settings), _CHUNK if is_url(location) else 8192)
        )
        if len(_opened) >= _OPEN_ARCHIVES:
            _opened.clear()
        _opened[location, version] = archive
    return archive


def member_entry(location: str, settings: Settings) -> zipfile.ZipInfo:
    archive, name = split_archive(location)
    return open_archive(archive, settings).entry(name)


def read_member(location: str, settings: Settings, chunk_bytes: int = _CHUNK) -> Iterator[bytes]:
    archive, name = split_archive(location)
    return open_archive(archive, settings).read(name, chunk_bytes)


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without the flag that says so, and zipfile then takes it for code page 437."""
    if not entry.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


def _too_many() -> DocumentError:
    return DocumentError("too_large", f"The ZIP file has over {MAX_MEMBERS:,} members. {_UNPACK}")


@contextmanager
def _decoding(what: str) -> Iterator[None]:
    try:
        yield
    except _StorageError as error:
        raise error.args[0] from None
    except NotImplementedError:
        message = f"{what} is packed by a method other than Deflate, BZIP2 or LZMA. {_UNPACK}"
        raise DocumentError("unsupported_format", message) from None
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, OSError) as error:
        raise DocumentError("damaged", f"{what} is damaged ({error}). Restore it from a good copy.") from None


class _StorageError(Exception):
    """Carries an OSError past zipfile, which would take it for damage."""


class _BoundedReader(io.BufferedReader):
    """Only the list of members is ever asked for in one large piece."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _MAX_DIRECTORY_BYTES:
            raise _too_many()
        return super().read(size)


class _Ranges(io.RawIOBase):
    """A file that is opened anew for each read."""

    def __init__(self, location: str, size: int, settings: Settings) -> None:
        self._location, self._size, self._settings = location, size, settings
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "an offset lies before its start")
        self._position = position
        return position

    def readinto(self, buffer: Any, /) -> int:
        count = min(len(buffer), self._size - self._position)
        try:
            data = self._fetch(count) if count > 0 else b""
        except OSError as error:
            raise _StorageError(error) from None
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, count: int) -> bytes:
        if is_url(self._location):
            wanted = f"bytes={self._position}-{self._position + count - 1}"
            return b"".join(s3.connect(self._settings).read(self._location, Range=wanted))
        with open(self._location, "rb", buffering=0) as file:
            file.seek(self._position)
            return file.read(count)
