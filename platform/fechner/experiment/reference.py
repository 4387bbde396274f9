"""Every key of the experiment file, written out from the schema as docs/keys.md."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from experiments.datasets.sections import Section
from experiments.studies.design import Design
from experiments.studies.tasks import TASKS
from experiments.studies.wording import WORDING
from fechner.experiment.schema import Experiment
from training.engine.evaluations import KINDS
from training.engine.evaluations.base import Evaluation
from training.engine.model_choice import ModelChoice

INTRODUCTION = """\
# Keys of the experiment file

`fechner list_keys` writes this page from the schema. Each section links to the pages that say what its keys mean.
A key with no default is either optional, or takes a value that suits the task or model, as those pages say.
"""
PAGES = {
    "": ["experiment-file", "importing"],
    "stimuli": ["experiment-file"],
    "responses": ["importing"],
    "publication": ["datasets"],
    "study": ["studies", "adaptive"],
    "counterparts": ["models"],
    "train": ["training", "alignment", "models"],
    "transfer": ["training", "experiment-file"],
    "evaluate": ["evaluations"],
}
# The key that chooses among several kinds decides the other keys too.
FAMILIES: dict[str, tuple[type[Section], Mapping[str, type[Section]]]] = {
    "study": (Design, TASKS),
    "evaluate": (Evaluation, KINDS),
}
WORDS = {int: "whole number", float: "number", bool: "true or false", str: "text", Path: "path", ModelChoice: "model"}
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def reference() -> str:
    return "\n".join([INTRODUCTION, *_section("", Experiment, is_list=False)])


def _section(path: str, schema: type[BaseModel], *, is_list: bool) -> Iterator[str]:
    links = ", ".join(f"[{page}]({page}.md)" for page in PAGES.get(path, ()))
    title = f"`{'[' * (1 + is_list)}{path}{']' * (1 + is_list)}`" if path else "At the top"
    yield f"{'###' if '.' in path else '##'} {title}\n" + f"\nSee {links}.\n" * bool(links)
    schema, kinds = FAMILIES.get(path, (schema, {}))
    inner = {key: found for key, field in schema.model_fields.items() if (found := _inner_section(field.annotation))}
    rows = {key: _row(key, field) for key, field in schema.model_fields.items() if key not in inner}
    if chooser := kinds and ("task" if path == "study" else "kind"):
        rows[chooser] = f"| `{chooser}` | {' or '.join(f'`{json.dumps(name)}`' for name in kinds)} | required |"
    if path == "evaluate":
        rows["name"] = rows["name"].replace("| required |", "| its kind |")
    if rows:
        yield _table(list(rows.values()))
    for name, kind in kinds.items():
        changed = {key: _row(key, field) for key, field in kind.model_fields.items() if key not in (chooser, "name")}
        if own := [row for key, row in changed.items() if key not in inner and row != rows.get(key)]:
            yield f'With `{chooser} = "{name}"`:\n\n{_table(own)}'
    if path == "study":
        yield f"The keys of `wording` are {', '.join(f'`{key}`' for key in WORDING)}.\n"
    for key, (section, holds) in inner.items():
        name = f"{path}.{key}".lstrip(".") + ".NAME" * (holds is dict)
        yield from _section(name, section, is_list=holds is list)


def _inner_section(kind: Any, holds: type | None = None) -> tuple[type[BaseModel], type | None] | None:
    if isinstance(kind, type) and issubclass(kind, Section) and kind is not ModelChoice:
        return kind, holds
    holds = get_origin(kind) if get_origin(kind) in (list, dict) else holds
    return next(filter(None, (_inner_section(part, holds) for part in get_args(kind))), None)


def _table(rows: list[str]) -> str:
    return "\n".join(["| Key | Values | Default |", "|---|---|---|", *rows, ""])


def _row(key: str, field: FieldInfo) -> str:
    default = "required"
    if not field.is_required():
        value = to_jsonable_python([*map(str, field.default)] if key == "models" else field.default)
        default = "" if value in (None, [], {}, "") else f"`{json.dumps(value)}`"
    return f"| `{key}` | {_values(field.annotation, field.metadata)} | {default} |"


def _values(kind: Any, rules: list[Any]) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if hasattr(kind, "__metadata__"):
        return _values(parts[0], [*rules, *(rule for one in parts[1:] for rule in getattr(one, "metadata", [one]))])
    if origin is Literal:
        return " or ".join(f"`{json.dumps(part)}`" for part in parts)
    if origin in (list, dict):
        return f"{'list' if origin is list else 'table'}, each: {_values(parts[-1], [])}"
    if parts:
        return " or ".join(dict.fromkeys(_values(part, rules) for part in parts if part is not type(None)))
    bounds = [
        f"{sign} {getattr(rule, name):,}" for rule in rules for name, sign in BOUNDS.items() if hasattr(rule, name)
    ]
    return ", ".join([WORDS.get(kind, "table"), *bounds])
