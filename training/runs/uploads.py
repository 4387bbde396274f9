"""Files that came through a form or the API."""

from pathlib import Path
from typing import Any

from django.conf import settings

from experiments.datasets.errors import InputError
from experiments.datasets.files import scratch_in
from experiments.datasets.importing.section import CANDIDATES, REFERENCES
from experiments.datasets.sheets import open_sheet
from experiments.datasets.tables import csv_text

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


def trial_list_from(upload: Any) -> str:
    """Any table, as plain CSV."""
    with scratch_in(settings.UPLOADS) as folder:
        sheet = open_sheet(store_upload(upload, folder, MAX_TRIAL_LIST_BYTES), TRIAL_COLUMNS, upload.name)
        return csv_text([sheet.header, *(cells for _, cells in sheet.lines())]).replace("\0", "")
