"""Filling an empty installation: from a backup, or from the SQLite database in its home."""

import shutil
from pathlib import Path, PurePosixPath

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from pydantic import ValidationError

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically, remove
from experiments.datasets.folder import sha256_of
from experiments.datasets.progress import Progress
from experiments.hosting import storage
from experiments.hosting.locks import alone, require_database
from experiments.studies.models import Study
from fechner.home import SECRET_KEY_FILE, is_serving
from fechner.operations.backup import CONTENTS, Contents
from fechner.operations.installation import (
    DATABASE_FORMAT,
    MARKER,
    SQLITE,
    has_unused_sqlite,
    marker,
    open_installation,
    stored_installation,
)
from fechner.operations.tables import Summary, copy_tables, migrate_sqlite, require_equal, sqlite_file, summarise
from training.runs.models import Dataset


def restore(backup: Path, progress: Progress) -> Contents:
    """Safe to repeat after a failure, since the database comes last."""
    home, contents = settings.FECHNER_HOME, _contents_of(backup)
    if backup.resolve() == home:
        raise InputError("FECHNER_HOME is the backup itself; name another folder there")
    _require_empty()
    if has_unused_sqlite():
        raise InputError(f"{home} has a SQLite database; choose another FECHNER_HOME")

    def check(name: Path) -> None:
        if not (backup / name).is_file() or sha256_of(backup / name) != contents.files[name.as_posix()]:
            raise InputError(f"{backup / name} is missing, or has changed since the backup. Nothing was restored.")

    def bring(name: Path) -> None:
        with atomically(home / name) as scratch:
            scratch.touch(mode=0o600)
            shutil.copyfile(backup / name, scratch)

    storage.for_each(check, names := list(map(Path, contents.files)), "Checking the backup", progress)
    _take_over_files((backup / MARKER).read_bytes())
    _adopt_secret(backup / SECRET_KEY_FILE)
    if storage.has_bucket():
        storage.delete(marker())
    files = [name for name in names if name != Path(SQLITE)]
    storage.for_each(bring, files, "Copying files", progress)
    storage.flush([home / name for name in files], home)

    progress("Restoring the database", 0, 1)
    connection.close()
    for leftover in home.glob(f"{SQLITE}-*"):
        remove(leftover)
    bring(Path(SQLITE))
    tables = None
    if connection.vendor != "sqlite":
        try:
            tables = _copy_sqlite()
        finally:
            remove(home / SQLITE)
    if contents.database_format == DATABASE_FORMAT:
        require_equal(contents.tables, tables or summarise("default"))
    open_installation()
    progress("Restoring the database", 1, 1)
    return contents


def _contents_of(backup: Path) -> Contents:
    try:
        contents = Contents.model_validate_json((backup / CONTENTS).read_bytes())
    except (OSError, ValidationError):
        raise InputError(f"{backup}: this is no backup; it has no valid {CONTENTS}") from None
    if contents.database_format > DATABASE_FORMAT:
        raise InputError(f"{backup}: made by a newer Fechner (format {contents.database_format}); upgrade")
    paths = list(map(PurePosixPath, contents.files))
    if {SQLITE, MARKER, SECRET_KEY_FILE} - contents.files.keys() or any(p.root or ".." in p.parts for p in paths):
        raise InputError(f"{backup}: its {CONTENTS} has been changed")
    return contents


def _require_empty() -> None:
    if is_serving(settings.FECHNER_HOME):
        raise InputError("Fechner is running in this FECHNER_HOME. Stop it first.")
    require_database()
    tables = connection.introspection.table_names()
    if any(model._meta.db_table in tables and model.objects.exists() for model in (User, Study, Dataset)):
        raise InputError(
            "The database already has accounts, studies or datasets, and nothing is ever overwritten. "
            "Name an empty one, by FECHNER_HOME or FECHNER_DATABASE_URL, and do not start `serve` there first."
        )


def _adopt_secret(file: Path) -> None:
    secret = file.read_text().strip()
    if settings.HAS_GIVEN_SECRET and secret != settings.SECRET_KEY:
        raise InputError(f"FECHNER_SECRET_KEY is not the backup's. Set it to what {file} holds.")
    settings.SECRET_KEY = secret


def _take_over_files(ours: bytes) -> None:
    """The empty database may have claimed the place already, and so may an interrupted restore."""
    empty = stored_installation()
    unused = (None, empty and empty.key.encode())
    if marker().exists() and marker().read_bytes() not in (*unused, ours):
        raise InputError(f"{settings.FECHNER_HOME} holds another database's files; choose another FECHNER_HOME")
    if storage.has_bucket() and storage.read(marker()) not in unused:
        raise InputError(f"{settings.STORAGE_URL} holds a database's files; name an empty bucket or prefix")


def _copy_sqlite() -> dict[str, Summary]:
    migrate_sqlite(settings.FECHNER_HOME)
    with alone("migrate"), sqlite_file(settings.FECHNER_HOME / SQLITE) as source:
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        return copy_tables(source, "default")


def move_database() -> dict[str, Summary]:
    """From SQLite to PostgreSQL. The old file is kept under another name, so that nothing starts on it by mistake."""
    old = settings.FECHNER_HOME / SQLITE
    if connection.vendor != "postgresql":
        raise InputError("Set FECHNER_DATABASE_URL to the empty PostgreSQL database that this one is to move to.")
    if not has_unused_sqlite():
        raise InputError(f"There is no {old}. Set FECHNER_HOME to the folder that has the SQLite database.")
    _require_empty()
    tables = _copy_sqlite()
    old.rename(old.with_suffix(".moved"))
    open_installation()
    return tables
