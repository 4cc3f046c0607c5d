"""Read a request's body in pieces, within a limit on its size and on silence."""

from collections.abc import AsyncIterator
from typing import Any

import anyio
from fastapi import HTTPException, Request

from pagemill.jobs.submit import TooLargeError
from pagemill.request import MAX_REQUEST_BYTES, parse_object

_PIECE_BYTES = 1 << 20
_SILENCE_SECONDS = 120


async def pieces(request: Request, limit: int, advice: str) -> AsyncIterator[bytes]:
    too_large = TooLargeError(f"The request is larger than {limit >> 20:,} MB. {advice}")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise too_large
    stream, piece, total = request.stream(), bytearray(), 0
    while True:
        try:
            with anyio.fail_after(_SILENCE_SECONDS):
                chunk = await anext(stream, None)
        except TimeoutError:
            raise HTTPException(408, f"No more of the request came for {_SILENCE_SECONDS} s.") from None
        if chunk is None:
            break
        total += len(chunk)
        if total > limit:
            raise too_large
        piece += chunk
        if len(piece) >= _PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)


async def json_object(
    request: Request,
    what: str = "job request",
    advice: str = "Send files as multipart/form-data, in the field `files`.",
) -> dict[str, Any]:
    """Whatever the content type says: curl's `-d` calls JSON a form."""
    text = b"".join([piece async for piece in pieces(request, MAX_REQUEST_BYTES, advice)])
    return parse_object(text, what) if text else {}
