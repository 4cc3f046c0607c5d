"""Memory that a lane shares with its device process, so that no image is pickled or sent."""

import math
import mmap
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Sequence
from multiprocessing import reduction
from typing import IO, Any, Self

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import Shape

# Three of the detector's largest inputs, or the lines of three ordinary pages.
_BYTES = 4 << 20


class SharedTensors:
    """Images lie end to end in it. It has no file, so a killed process leaves nothing behind."""

    def __init__(self, memory: mmap.mmap) -> None:
        self._bytes = np.frombuffer(memory, np.uint8)

    @classmethod
    def offer(cls, connection: Any) -> Self:
        """Make one, for the other end to `accept`."""
        if sys.platform == "win32":
            name = f"pagemill-{secrets.token_hex(16)}"
            memory = mmap.mmap(-1, _BYTES, name)
            connection.send(name)
            return cls(memory)
        with _unnamed_file() as file:
            file.truncate(_BYTES)
            reduction.send_handle(connection, file.fileno(), None)
            return cls(mmap.mmap(file.fileno(), _BYTES))

    @classmethod
    def accept(cls, connection: Any) -> Self:
        if sys.platform == "win32":
            return cls(mmap.mmap(-1, _BYTES, connection.recv()))
        with open(reduction.recv_handle(connection), "r+b") as file:
            return cls(mmap.mmap(file.fileno(), _BYTES))

    def images(self, shapes: Sequence[Shape]) -> list[Pixels]:
        """Views, which the next `write` changes."""
        found, start = [], 0
        for shape in shapes:
            end = start + math.prod(shape)
            found.append(self._bytes[start:end].reshape(shape))
            start = end
        return found

    def write(self, images: Sequence[Pixels]) -> list[Shape]:
        shapes: list[Shape] = [image.shape for image in images]
        for view, image in zip(self.images(shapes), images, strict=True):
            np.copyto(view, image, casting="no")
        return shapes


def _unnamed_file() -> IO[bytes]:
    """Not in /dev/shm, which containers keep small. Only some builds of Python for Linux have memfd."""
    if create := getattr(os, "memfd_create", None):
        return open(create("tensors"), "r+b")
    return tempfile.TemporaryFile()


def in_portions(images: Sequence[Pixels]) -> Iterator[Sequence[Pixels]]:
    """As many at a time as the shared memory holds."""
    start = size = 0
    for position, image in enumerate(images):
        if size + image.size > _BYTES and position > start:
            yield images[start:position]
            start, size = position, 0
        size += image.size
    if images:
        yield images[start:]
