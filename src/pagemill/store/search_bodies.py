"""Parts of what `codec.pack` wrote. Unpacking a whole page costs more than indexing or matching it."""

import json
import zlib
from collections.abc import Iterable

from pagemill.results import Line
from pagemill.store import codec


class StoredPage:
    """Raises ValueError if the body is damaged."""

    def __init__(self, body: bytes) -> None:
        if body[:1] != codec._VERSION:
            raise ValueError("unknown result format")
        try:
            self._json = zlib.decompress(body[1:]).decode()
        except zlib.error as error:
            raise ValueError(str(error)) from None
        decoder = json.JSONDecoder()
        head, end = decoder.raw_decode(self._json, 1)
        self.width: int = head[0]
        self.height: int = head[1]
        self.rotation: int = head[3]
        self.texts: list[str] = decoder.raw_decode(self._json, end + 1)[0]

    def lines(self, numbers: Iterable[int]) -> dict[int, Line]:
        _, *per_line = json.loads(self._json)
        return {n: codec._line(*(column[n] for column in per_line)) for n in numbers}
