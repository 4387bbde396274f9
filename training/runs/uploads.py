"""Files that came through a form or the API."""

import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files.base import ContentFile

from experiments.datasets.errors import InputError
from experiments.datasets.files import scratch_in
from experiments.datasets.importing.section import CANDIDATES, REFERENCES
from experiments.datasets.sheets import open_sheet
from experiments.datasets.tables import csv_text
from experiments.studies.design_file import EXPERIMENT, TABLE, TRIAL_LIST

MAX_UPLOAD_BYTES = 20 * 10**9
MAX_TRIAL_LIST_BYTES = 50 * 10**6
TRIAL_COLUMNS = ("image", "left", "right", "reference", "first", "second", "third", *REFERENCES, *CANDIDATES)


def store_upload(upload: Any, folder: Path, limit: int = MAX_UPLOAD_BYTES) -> Path:
    """Under its own name, which errors then quote."""
    if upload.size > limit:
        raise InputError(f"{upload.name}: over the limit of {limit / 10**6:,.0f} MB")
    folder.mkdir(parents=True)
    with (path := folder / Path(upload.name).name).open("wb") as file:
        file.writelines(upload.chunks())
    return path


def bundled(upload: Any) -> dict[str, Any]:
    """The files beside the images, if this is a study that was downloaded with them."""
    found: dict[str, Any] = {}
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(upload) as bundle:
        names = set(bundle.namelist())
        for name in names & {EXPERIMENT, TABLE, TRIAL_LIST} if EXPERIMENT in names else ():
            if bundle.getinfo(name).file_size > MAX_TRIAL_LIST_BYTES:
                raise InputError(f"{upload.name}: {name} is over the limit of {MAX_TRIAL_LIST_BYTES // 10**6} MB")
            try:
                found[name] = ContentFile(bundle.read(name), name)
            except (RuntimeError, zlib.error, zipfile.BadZipFile) as error:
                raise InputError(f"{upload.name}: {name} cannot be read ({error})") from None
    return found


def trial_list_from(upload: Any) -> str:
    """Any table, as plain CSV."""
    with scratch_in(settings.UPLOADS) as folder:
        sheet = open_sheet(store_upload(upload, folder, MAX_TRIAL_LIST_BYTES), TRIAL_COLUMNS, upload.name)
        return csv_text([sheet.header, *(cells for _, cells in sheet.lines())]).replace("\0", "")
