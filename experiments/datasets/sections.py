"""What all sections of an experiment file share: strict keys, relative paths, one-line errors."""

import hashlib
import io
import json
import tomllib
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import IO, Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from experiments.datasets.errors import InputError, suggestion

MAX_FILE_BYTES = 1_000_000


class Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            require_known(key, cls.model_fields, "key")
        return given


def require_known(name: str, known: Collection[str], what: str) -> str:
    if name not in known:
        raise ValueError(f"unknown {what} {name!r}; {suggestion(name, known)}")
    return name


def require_distinct(names: Sequence[Any]) -> Any:
    for position, name in enumerate(names):
        if name in names[:position]:
            raise ValueError(f"{name!r} is listed twice")
    return names


def as_list(given: Any) -> Any:
    """For keys that take one value or several."""
    return given if isinstance(given, list) else [given]


def located(folder: Path, path: Path) -> Path:
    """A link to a file keeps its own name. In Hugging Face's cache or git-annex, only that has the ending."""
    joined = folder / path.expanduser()
    return joined.parent.resolve() / joined.name if joined.is_file() else joined.resolve()


def _resolve_existing(path: Path, info: ValidationInfo) -> Path:
    resolved = located((info.context or {}).get("folder", Path()), path)
    if not resolved.exists():
        raise ValueError(f"{str(path)!r} does not exist (looked for {resolved})")
    return resolved


def _not_empty(given: Any) -> Any:
    if given == "":
        raise ValueError("the path is empty")
    return given


def _safe_in_paths(name: str) -> str:
    if not (name[0].isalnum() and all(c.isalnum() or c in " ._-+(),'" for c in name)):
        raise ValueError(f"{name!r} must start with a letter or digit, and hold only those, spaces and ._-+(),'")
    return name


ExistingPath = Annotated[Path, Field(strict=False), BeforeValidator(_not_empty), AfterValidator(_resolve_existing)]
Name = Annotated[str, Field(min_length=1, max_length=80), AfterValidator(_safe_in_paths)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
SectionT = TypeVar("SectionT", bound=Section)


def describe(error: ValidationError) -> str:
    """The first problem, as `train.arms[1]: what is wrong`."""
    problem = error.errors()[0]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    if problem["type"] == "value_error":
        reason = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        reason = "this key is required"
    elif problem["type"] in ("model_type", "dict_type"):
        reason = "should be one set of keys and values"
    elif problem["type"] == "list_type" and isinstance(problem["input"], dict):
        reason = f"should be written with double brackets, [[{key}]]"
    else:
        reason = f"{problem['msg'][0].lower()}{problem['msg'][1:]} (got {problem['input']!r:.60})"
    return f"{key}: {reason}" if key else reason


def parse_text(text: str, origin: object, loads: Callable[[str], Any] = tomllib.loads) -> Any:
    try:
        return loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin}: cannot be parsed: {error}") from None


def parse_file(file: IO[bytes], origin: object, loads: Callable[[str], Any] = tomllib.loads) -> Any:
    if len(content := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise InputError(f"{origin}: an experiment file holds at most {MAX_FILE_BYTES:,} bytes")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{origin}: this is not UTF-8 text; save it as UTF-8") from None
    return parse_text(text, origin, loads)


def read_file(path: Path, schema: type[SectionT]) -> SectionT:
    """Read a TOML (or JSON) file. Paths in it are relative to it."""
    try:
        with path.open("rb") as file:
            given = parse_file(file, path, json.loads if path.suffix == ".json" else tomllib.loads)
        return schema.model_validate(given, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {describe(error)}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def fingerprint(*parts: Any) -> str:
    """A hash that is equal exactly when the JSON-like parts are."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
