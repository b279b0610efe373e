"""Sending a large body without copying it for each connection."""

from collections.abc import AsyncIterator

from starlette.responses import StreamingResponse

_CHUNK_BYTES = 256 * 1024


def chunked_response(body: bytes, media_type: str) -> StreamingResponse:
    """A plain `Response` hands its whole body to the connection, which copies what it cannot send at once."""

    async def chunks() -> AsyncIterator[bytes]:
        for start in range(0, len(body), _CHUNK_BYTES):
            yield body[start : start + _CHUNK_BYTES]

    return StreamingResponse(chunks(), headers={"Content-Length": str(len(body))}, media_type=media_type)
