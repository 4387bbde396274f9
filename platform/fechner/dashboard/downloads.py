"""Large downloads. Under ASGI, Django's FileResponse would read the whole file into memory."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from django.conf import settings
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from experiments.datasets.files import scratch_in

CHUNK_BYTES = 2**20


def download(name: str, write: Callable[[Path], object]) -> StreamingHttpResponse:
    """The file is whole before its first byte is sent, and its length is stated, so a cut-off download shows as one."""
    with scratch_in(settings.FECHNER_HOME / "cache") as scratch:
        write(scratch)
        file = scratch.open("rb")

    async def chunks() -> AsyncIterator[bytes]:
        with file:
            while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                yield chunk

    headers = {
        "Content-Disposition": content_disposition_header(True, name),
        "Content-Length": os.fstat(file.fileno()).st_size,
    }
    return StreamingHttpResponse(
        chunks(), "text/csv; charset=utf-8" if name.endswith(".csv") else "application/zip", headers=headers
    )
