"""A table written in batches, at once as unaltered CSV and as a Parquet file for each split."""

import json
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import compute, csv, parquet

from experiments.datasets.folder import sha256_of
from experiments.datasets.records import Column

TYPES = {"text": pa.string(), "integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_()}
PICTURE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
HUB_SPLITS = {"val": "validation"}
Embellish = Callable[[pa.RecordBatch], pa.RecordBatch]


def write_tables(
    folder: Path,
    csv_path: str,
    name: str,
    columns: Sequence[Column],
    batches: Iterable[Sequence[Any]],
    embellish: Embellish | None = None,
) -> dict[str, str]:
    """Each batch is a sequence of columns. Returns the Parquet files by split.

    An empty split gets no file, since `datasets` cannot read an empty one.
    """
    schema = pa.schema({column.name: TYPES[column.type] for column in columns})
    writers = {}
    # Arrow writes without the interpreter, so a second thread writes one batch while the next is made.
    with ExitStack() as files, ThreadPoolExecutor(1) as background:
        text = files.enter_context(csv.CSVWriter(str(folder / csv_path), schema))

        def write(batch: pa.RecordBatch) -> None:
            text.write(batch)
            batch = embellish(batch) if embellish else batch
            for split in compute.unique(batch["split"]).to_pylist():
                if split not in writers:
                    path = folder / "parquet" / f"{name}-{split}.parquet"
                    writers[split] = files.enter_context(parquet.ParquetWriter(path, batch.schema))
                writers[split].write_batch(batch.filter(compute.equal(batch["split"], split)))

        written = background.submit(lambda: None)
        for values in batches:
            batch = pa.record_batch(list(values), schema=schema)
            written.result()
            written = background.submit(write, batch)
        written.result()
    # `datasets` caches by folder name and file names. Without a digest there, it would serve another dataset's rows.
    named = {}
    for split in sorted(writers):
        path = folder / "parquet" / f"{name}-{split}.parquet"
        path = path.rename(path.with_stem(f"{path.stem}-{sha256_of(path)[:16]}"))
        named[HUB_SPLITS.get(split, split)] = f"parquet/{path.name}"
    return named


def with_pictures(images: Path) -> Embellish:
    """Adds the column `image`, declared so that `datasets` decodes it."""

    def embellish(batch: pa.RecordBatch) -> pa.RecordBatch:
        pictures = [{"bytes": (images / file).read_bytes(), "path": file} for file in batch["file"].to_pylist()]
        declared = json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})
        return batch.add_column(0, "image", pa.array(pictures, PICTURE)).replace_schema_metadata(
            {"huggingface": declared}
        )

    return embellish
