"""Backing up while studies run.

The database is read first, as of one moment. Every file that it names was stored before that, and never changes.
"""

from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.models import Q
from pydantic import BaseModel

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically, files_in, remove, scratch_in
from experiments.datasets.folder import PsychDataset, sha256_of
from experiments.datasets.progress import Progress
from experiments.hosting import storage
from experiments.payments.models import Payout, Route
from experiments.studies.models import Response, Stimulus
from fechner.home import SECRET_KEY_FILE
from fechner.operations.installation import DATABASE_FORMAT, MARKER, SQLITE, is_scratch, open_installation
from fechner.operations.tables import Summary, copy_tables, migrate_sqlite, sqlite_file, summarise
from training.engine.results import RECORD
from training.runs.models import Dataset, StudyDraft, Sweep
from training.runs.sweeps import ATTACHMENTS

CONTENTS = "backup.json"
ATTEMPTS = 4
MAY_BE_PAID = "This is a restored backup, and the bonus may have been sent since it was taken."


class Contents(BaseModel):
    database_format: int
    taken_at: datetime
    tables: dict[str, Summary]
    files: dict[str, str]
    """Each with its SHA-256."""
    missing: list[str]
    """What the database names, and the installation had already lost."""

    def __str__(self) -> str:
        rows, answers = sum(table.rows for table in self.tables.values()), self.tables[Response._meta.db_table].rows
        return f"{len(self.files):,} files and {rows:,} rows, of which {answers:,} are answers"


def back_up(target: Path, progress: Progress) -> Contents:
    """The folder is laid out as a FECHNER_HOME, and appears only when it is whole."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists already; name a new folder")
    open_installation(may_upgrade=False)
    with scratch_in(target.parent) as folder:
        folder.mkdir(mode=0o700)  # it holds recruiter IDs and the secret key
        earlier = None
        digests: dict[Path, str] = {}
        # An erasure or an import may remove files that the snapshot names. A later snapshot no longer does.
        for _ in range(ATTEMPTS):
            taken_at = datetime.now(UTC)
            progress("Copying the database", 0, 1)
            _snapshot(folder)
            with sqlite_file(folder / SQLITE) as snapshot:
                _hold_bonuses(snapshot)
                _copy_files(_files_of(snapshot), folder, digests, progress)
                if not (missing := _missing(snapshot, folder, digests)) or missing == earlier:
                    tables = summarise(snapshot)
                    break
            earlier = missing
        else:
            raise InputError("files kept vanishing during the backup; try again")
        progress("Copying the database", 1, 1)
        (folder / SECRET_KEY_FILE).write_text(settings.SECRET_KEY)
        digests |= {file: sha256_of(file) for file in (folder / SQLITE, folder / SECRET_KEY_FILE)}
        files = dict(sorted((file.relative_to(folder).as_posix(), digest) for file, digest in digests.items()))
        contents = Contents(
            database_format=DATABASE_FORMAT, taken_at=taken_at, tables=tables, files=files, missing=missing
        )
        (folder / CONTENTS).write_text(contents.model_dump_json(indent=1), encoding="utf-8")
        storage.flush([*digests, folder / CONTENTS], folder)
        folder.replace(target)
    return contents


def _snapshot(folder: Path) -> None:
    with atomically(folder / SQLITE) as copy:
        if connection.vendor == "sqlite":
            connection.cursor().execute("VACUUM INTO %s", [str(copy)])
            return
        with scratch_in(folder) as home:
            migrate_sqlite(home)
            with sqlite_file(home / SQLITE) as alias:
                copy_tables("default", alias)
            (home / SQLITE).rename(copy)


def _hold_bonuses(snapshot: str) -> None:
    """Prolific would pay a bonus again, so in a backup each unsent one waits for a person."""
    unsent = Payout.objects.using(snapshot).filter(
        route=Route.BONUS, state__in=[Payout.State.QUEUED, Payout.State.PAYING]
    )
    unsent.update(state=Payout.State.UNKNOWN, note=MAY_BE_PAID)


def _datasets(snapshot: str) -> set[str]:
    """An unfinished export is made again, but an import may have let go of its upload."""
    kept = Dataset.objects.using(snapshot).exclude(hash="").exclude(status=Dataset.Status.ERASED)
    kept = kept.filter(Q(status=Dataset.Status.DONE) | Q(study=None))
    return set(kept.values_list("hash", flat=True))


def _uploads(snapshot: str) -> set[str]:
    imports = Dataset.objects.using(snapshot).filter(hash="").exclude(upload="").values_list("upload", flat=True)
    return {*imports, *StudyDraft.objects.using(snapshot).filter(stimuli=[]).values_list("key", flat=True)}


def _files_of(snapshot: str) -> set[Path]:
    home = settings.FECHNER_HOME
    folders = [settings.IMAGE_STORE, home / "counterparts", settings.DATASETS / ATTACHMENTS]
    folders += [settings.DATASETS / digest for digest in _datasets(snapshot)]
    folders += [settings.UPLOADS / name for name in _uploads(snapshot)]
    files = {home / MARKER, *(file for folder in folders for file in storage.listed(folder))}
    for sweep in Sweep.objects.using(snapshot).only("key", "status"):
        files.update(first := storage.listed(sweep.folder))
        if first and sweep.status != Sweep.Status.DONE:  # a listing may meet a run's record, and miss its other files
            files.update(file for file in storage.listed(sweep.folder) if file.name != RECORD)
    return {file for file in files if not is_scratch(file)}


def _copy_files(files: set[Path], folder: Path, digests: dict[Path, str], progress: Progress) -> None:
    """`digests` has each copy that earlier attempts made, and is brought up to date."""
    copies = {folder / file.relative_to(settings.FECHNER_HOME): file for file in files}
    for outdated in [copy for copy in digests if copy not in copies or copy.is_relative_to(folder / "sweeps")]:
        remove(outdated)
        del digests[outdated]

    def bring(copy: Path) -> None:
        if storage.copy(copies[copy], copy):
            digests[copy] = sha256_of(copy)

    storage.for_each(bring, [copy for copy in copies if copy not in digests], "Copying files", progress)


def _missing(snapshot: str, folder: Path, digests: dict[Path, str]) -> list[str]:
    images = Stimulus.objects.using(snapshot).exclude(file="").values_list("file", flat=True).distinct()
    missing = [f"images/{file}" for file in images.iterator() if folder / "images" / file not in digests]
    missing += [f"uploads/{name}" for name in _uploads(snapshot) if not _is_copied(name, folder)]
    for digest in _datasets(snapshot):
        try:
            PsychDataset(folder / "datasets" / digest).verify(digest=lambda file: digests.get(file, ""))
        except InputError:
            missing.append(f"datasets/{digest}")
    return sorted(missing)


def _is_copied(upload: str, folder: Path) -> bool:
    """One that is being removed has fewer files now than it had."""
    return 0 < len(files_in(folder / "uploads" / upload)) == len(storage.listed(settings.UPLOADS / upload))
