"""Large downloads. Under ASGI, Django's FileResponse would read the whole file into memory."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from pathlib import Path

from django.conf import settings
from django.http import Http404, StreamingHttpResponse
from django.utils.http import content_disposition_header

from experiments.datasets.files import scratch_in
from experiments.datasets.records import Stimulus
from experiments.studies.design_file import DesignFile

CHUNK_BYTES = 2**20
TYPES = {".csv": "text/csv; charset=utf-8", ".zip": "application/zip"}


def download(name: str, write: Callable[[Path], object]) -> StreamingHttpResponse:
    """The file is whole before its first byte is sent, and its length is stated, so a cut-off download shows as one."""
    with scratch_in(settings.CACHE) as scratch:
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
    return StreamingHttpResponse(chunks(), TYPES.get(Path(name).suffix, "text/plain; charset=utf-8"), headers=headers)


def download_design(
    name: str, design: DesignFile, stimuli: Sequence[Stimulus], trial_list: str
) -> StreamingHttpResponse:
    if name == "experiment.zip":
        return download(f"{design.name}.zip", partial(design.write_bundle, stimuli, trial_list))
    if name != "experiment.toml":
        raise Http404
    text = design.as_toml(has_trial_list=bool(trial_list))
    return download(f"{design.name}.toml", lambda path: path.write_text(text, encoding="utf-8"))
