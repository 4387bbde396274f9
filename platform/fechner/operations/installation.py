"""Opening an installation. No process starts unless its database, files and secret key belong together."""

import logging
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.utils.crypto import salted_hmac

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically, files_in
from experiments.hosting import storage
from experiments.hosting.locks import alone
from fechner.models import Installation

# Raise this with each release that has a migration, and store a sample; see docs/development.md.
DATABASE_FORMAT = 2
MARKER = "installation"
SQLITE = "fechner.sqlite3"
SHARED_FOLDERS = ("images", "datasets", "uploads", "sweeps", "counterparts")
logger = logging.getLogger(__name__)


def open_installation(*, may_upgrade: bool = True, has_new_key: bool = False) -> None:
    """Makes or migrates the database, and moves the files into a bucket that has just been named."""
    try:
        with alone("migrate"):
            known = stored_installation()
            if not known:
                _refuse_anothers_files()
            if is_behind() or not known:
                if not may_upgrade:
                    raise InputError(
                        f"The database is empty, or of an older Fechner. Check FECHNER_HOME ({settings.FECHNER_HOME}) "
                        "and FECHNER_DATABASE_URL, or start this version's `serve` first."
                    )
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
            installation = Installation.objects.first() or _found()
            if has_new_key or installation.format_version < DATABASE_FORMAT:
                installation.secret_check = secret_check() if has_new_key else installation.secret_check
                installation.format_version = DATABASE_FORMAT
                installation.save()
            require_same_secret(installation)
            _move_into_bucket(installation)
            require_same_files(installation)
            _refuse_anothers_home()
    except OperationalError as error:
        raise InputError(f"cannot open the database: {error}") from None


def stored_installation() -> Installation | None:
    if Installation._meta.db_table not in connection.introspection.table_names():
        return None
    known = Installation.objects.only("key", "secret_check", "format_version").first()
    if known and known.format_version > DATABASE_FORMAT:
        raise InputError(f"The database was made by a newer Fechner (format {known.format_version}); upgrade.")
    return known


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def secret_check() -> str:
    return salted_hmac("installation", "", algorithm="sha256").hexdigest()


def marker() -> Path:
    return settings.FECHNER_HOME / MARKER


def place_of_files() -> str:
    return settings.STORAGE_URL or str(settings.FECHNER_HOME)


def has_unused_sqlite() -> bool:
    """A start that was refused leaves one of a single page."""
    file = settings.FECHNER_HOME / SQLITE
    return connection.vendor != "sqlite" and file.exists() and file.stat().st_size > 4096


def _refuse_anothers_files() -> None:
    if storage.has_bucket() and storage.read(marker()):
        raise InputError(
            f"{settings.STORAGE_URL} holds another database's files. Set FECHNER_DATABASE_URL to that database."
        )
    if connection.introspection.table_names():
        return
    if has_unused_sqlite():
        raise InputError(
            f"PostgreSQL is empty, and {settings.FECHNER_HOME} has a SQLite database. Run `move_database` to bring it "
            "over, or choose another FECHNER_HOME."
        )
    if marker().exists():
        raise InputError(
            f"The database is empty, but {settings.FECHNER_HOME} holds another one's files. Set FECHNER_DATABASE_URL "
            f"to that database, or choose another FECHNER_HOME. To begin anew here, delete {marker()}."
        )


def _refuse_anothers_home() -> None:
    """With a bucket, all in the home counts as a copy, and may be deleted."""
    if storage.has_bucket() and (marker().exists() or has_unused_sqlite()):
        raise InputError(f"{settings.FECHNER_HOME} holds another installation's files. Choose another FECHNER_HOME.")


def _found() -> Installation:
    installation = Installation(secret_check=secret_check(), format_version=DATABASE_FORMAT)
    with atomically(marker()) as scratch:
        scratch.write_text(installation.key)
    if not storage.has_bucket():
        storage.put(marker())
    installation.save()
    return installation


def require_same_secret(installation: Installation) -> None:
    if installation.secret_check != secret_check():
        raise InputError(
            "This host's secret key is not the database's. Set FECHNER_SECRET_KEY to the web server's, which is in its "
            "file `secret-key` if that variable is unset. To change the key on purpose, run `serve --new-key` once."
        )


def _move_into_bucket(installation: Installation) -> None:
    """Safe to repeat. The marker goes last, and leaves this host, which then refuses to start without the bucket."""
    if not (storage.has_bucket() and marker().exists() and marker().read_text().strip() == installation.key):
        return
    if (stored := storage.read(marker())) is None:
        for folder in (settings.FECHNER_HOME / name for name in SHARED_FOLDERS):
            if files := [file for file in files_in(folder) if not is_scratch(file)]:
                logger.warning("Moving %s files of %s to %s.", f"{len(files):,}", folder, settings.STORAGE_URL)
                storage.put_new(folder, files)
        storage.put(marker())
    if stored in (None, installation.key.encode()):
        marker().unlink()


def is_scratch(file: Path) -> bool:
    """Whether it serves only the trainer on this host."""
    parts = file.relative_to(settings.FECHNER_HOME).parts
    return parts[0] == "sweeps" and parts[2:3] in (("unfinished",), ("plan.json",))


def require_same_files(installation: Installation) -> None:
    if (storage.read(marker()) or b"").decode().strip() != installation.key:
        raise InputError(
            f"{place_of_files()} does not hold this database's files: it lacks a file `{MARKER}` that says "
            f"{installation.key}. Give every host the same FECHNER_STORAGE_URL, or the same FECHNER_HOME."
        )
