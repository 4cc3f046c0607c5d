"""Keep faults of the storage, which pass, apart from faults of the file, which stay."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pagemill.errors import DocumentError


def damaged(cause: str) -> DocumentError:
    return DocumentError("damaged", f"{cause}. Restore the file from a good copy, or scan it again.")


class Source:
    """An open input file that remembers a failed read.

    Decoders swallow read errors or raise an OSError of their own for bad data, so the type of
    their exception says nothing about whose fault it was.
    """

    def __init__(self, path: Path) -> None:
        self.file = io.FileIO(path)
        self.size = self.file.seek(0, io.SEEK_END)
        self.fault: OSError | None = None
        self.bytes_read = 0

    def read(self, offset: int, count: int) -> bytes:
        """Up to `count` bytes; fewer at the end of the file or after a fault."""
        count = min(count, self.size - offset)
        parts = []
        try:
            if count > 0:
                self.file.seek(offset)
            while count > 0 and (part := self.file.read(count)):
                parts.append(part)
                count -= len(part)
                self.bytes_read += len(part)
        except OSError as error:
            self.fault = error
        return b"".join(parts)

    def stream(self, header: bytes = b"") -> io.BufferedReader:
        """A reader with a position of its own, which sees `header` in place of the first bytes."""
        return io.BufferedReader(_View(self, header))

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Let only the storage's OSError, a DocumentError or a MemoryError out of a decoder."""
        try:
            with warnings.catch_warnings():
                # Pillow warns of every odd tag, and scanners write many.
                warnings.simplefilter("ignore", UserWarning)
                yield
        except (DocumentError, MemoryError):
            raise
        except Exception as error:
            detail = str(error).strip().rstrip(".") or type(error).__name__
            raise damaged(f"The data is damaged or cut short ({detail})") from error
        finally:
            if self.fault is not None:
                raise self.fault

    def close(self) -> None:
        self.file.close()


class _View(io.RawIOBase):
    def __init__(self, source: Source, header: bytes) -> None:
        self._source = source
        self._header = header
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def fileno(self) -> int:
        # Without a descriptor Pillow would load a whole multi-page TIFF for each page.
        return self._source.file.fileno()

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._source.size)[whence]
        if position < 0:
            raise ValueError("an offset points before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        data = self._source.read(self._position, len(target))
        if patch := self._header[self._position : self._position + len(data)]:
            data = patch + data[len(patch) :]
        target[: len(data)] = data
        self._position += len(data)
        return len(data)
