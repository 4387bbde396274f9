"""Copying a whole database between SQLite and PostgreSQL, and proving that nothing changed on the way."""

import hashlib
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from django.apps import apps
from django.core.management.color import no_style
from django.db import DatabaseError, connections, transaction
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.models import JSONField, Model

from experiments.datasets.errors import InputError
from training.runs.sweeps import PYTHON

ROWS_AT_ONCE = 500
Row = tuple[Any, ...]


class Summary(NamedTuple):
    rows: int
    hash: str


def _models() -> list[type[Model]]:
    return sorted(apps.get_models(include_auto_created=True), key=lambda model: model._meta.db_table)


def _rows(model: type[Model], database: str) -> Iterator[Row]:
    columns = [field.attname for field in model._meta.concrete_fields]
    return model._base_manager.using(database).values_list(*columns).order_by("pk").iterator(ROWS_AT_ONCE)


def _summary(model: type[Model], database: str) -> Summary:
    """Equal on both kinds of database, which sort text, order JSON keys and spell numbers differently."""
    is_json = [isinstance(field, JSONField) for field in model._meta.concrete_fields]
    count = total = 0
    for row in _rows(model, database):
        plain = [_plain_numbers(value) if nested else value for value, nested in zip(row, is_json, strict=True)]
        total += int.from_bytes(hashlib.sha256(json.dumps(plain, sort_keys=True, default=_as_text).encode()).digest())
        count += 1
    return Summary(count, f"{total % 2**256:064x}")


def _as_text(value: Any) -> str:
    return value.hex() if isinstance(value, bytes | memoryview) else str(value)


def _plain_numbers(value: Any) -> Any:
    return json.loads(json.dumps(value), parse_int=float, parse_float=lambda text: float(text) + 0)


def summarise(database: str) -> dict[str, Summary]:
    return {model._meta.db_table: _summary(model, database) for model in _models()}


@contextmanager
def sqlite_file(path: Path) -> Iterator[str]:
    """Its alias."""
    described = connections.configure_settings({"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": path}})
    alias = f"file {path}"
    connections[alias] = DatabaseWrapper(described["default"], alias)
    try:
        yield alias
    finally:
        connections[alias].close()
        del connections[alias]


def migrate_sqlite(home: Path) -> None:
    """In a process of its own, since migrations work on the database that the settings name."""
    environment = os.environ | {"FECHNER_HOME": str(home), "FECHNER_DATABASE_URL": "", "FECHNER_STORAGE_URL": ""}
    done = subprocess.run([*PYTHON, "-m", "fechner", "migrate"], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"cannot migrate the database in {home}: {done.stderr.strip().splitlines()[-1]}")


def copy_tables(source: str, target: str) -> dict[str, Summary]:
    """As of one moment, while others write. The target keeps the copy only if each table reads back the same."""
    writer, models = connections[target], _models()
    with transaction.atomic(source), transaction.atomic(target), writer.cursor() as cursor:
        if connections[source].vendor == "postgresql":
            connections[source].cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        for statement in writer.ops.sql_flush(no_style(), [model._meta.db_table for model in models]):
            cursor.execute(statement)
        for model in models:
            table, fields = model._meta.db_table, model._meta.concrete_fields
            columns = ", ".join(writer.ops.quote_name(str(field.column)) for field in fields)
            insert = f"INSERT INTO {table} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
            rows = _rows(model, source)
            try:
                while some := list(islice(rows, ROWS_AT_ONCE)):
                    values = [[f.get_db_prep_save(v, writer) for f, v in zip(fields, row, strict=True)] for row in some]
                    cursor.executemany(insert, values)
            except (DatabaseError, ValueError) as error:
                raise InputError(f"cannot copy the table {table}, so nothing was copied: {error}") from None
        for statement in writer.ops.sequence_reset_sql(no_style(), apps.get_models()):
            cursor.execute(statement)
        require_equal(summaries := summarise(source), summarise(target))
    return summaries


def require_equal(wanted: dict[str, Summary], found: dict[str, Summary]) -> None:
    for table, summary in wanted.items():
        if found[table] != summary:
            raise InputError(f"the copy of {table} differs: {found[table].rows:,} rows, from {summary.rows:,}")
