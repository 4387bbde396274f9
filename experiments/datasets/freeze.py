"""Writing a Psych-* folder. Equal input gives an equal hash, and a half-written folder is never seen."""

import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from experiments.datasets.card import dataset_card
from experiments.datasets.files import scratch_in
from experiments.datasets.folder import CHECKSUMS, MANIFEST, STIMULI, Manifest, PsychDataset, sha256_of
from experiments.datasets.labels import RtLabel, Tally
from experiments.datasets.progress import Progress, unwatched
from experiments.datasets.records import SPLITS, Stimulus, TrialTable
from experiments.datasets.tables import write_table

LABEL_COLUMNS = ("image", "split", "judgments", "accuracy", "rt_ms")


def freeze(
    name: str,
    stimuli: Sequence[Stimulus],
    table: TrialTable,
    *,
    seed: int,
    store: Path,
    datasets: Path,
    rt_label: RtLabel = "model",
    progress: Progress = unwatched,
) -> PsychDataset:
    """Write the dataset into `datasets`, in a folder named by its hash. `store` holds the images."""
    with scratch_in(datasets) as folder:
        (folder / "images").mkdir(parents=True)
        files = sorted({stimulus.file for stimulus in stimuli})
        for done, file in enumerate(files, 1):
            shutil.copyfile(store / file, folder / "images" / file)
            progress(f"Freezing {name}", done, len(files))

        tally = _write_trials(folder / "trials.csv", stimuli, table)
        labelled = tally.labels(rt_label)
        mark = {"simulated": table.simulated}
        with (folder / STIMULI).open("w", encoding="utf-8") as lines:
            lines.writelines(json.dumps(asdict(stimulus) | mark, ensure_ascii=False) + "\n" for stimulus in labelled)
        rows = ([getattr(stimulus, column) for column in LABEL_COLUMNS] for stimulus in labelled)
        write_table(folder / "labels.csv", LABEL_COLUMNS, rows, simulated=table.simulated)

        in_split = Counter(stimulus.split for stimulus in stimuli)
        manifest = Manifest(
            name=f"Psych-{name}" if table.task else name,
            task=table.task,
            simulated=table.simulated,
            seed=seed,
            images={split: in_split[split] for split in SPLITS},
            classes=len({stimulus.label for stimulus in stimuli} - {""}),
            participants=len(tally.participants),
            trials=tally.trials,
            exclusions=dict(sorted(tally.exclusions.items())),
            images_with_rt=sum(stimulus.rt_ms is not None for stimulus in labelled),
            rt_label=rt_label,
            rt_ceiling_ms=tally.rt_ceiling_ms(),
            notes=[*table.notes, *_leak_notes(stimuli)],
        )
        (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (folder / "README.md").write_text(dataset_card(manifest), encoding="utf-8")

        paths = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
        sums = "".join(f"{sha256_of(folder / path)}  {path}\n" for path in paths)
        (folder / CHECKSUMS).write_text(sums, encoding="utf-8")
        frozen = datasets / PsychDataset(folder).hash
        if not frozen.exists():
            folder.rename(frozen)
    return PsychDataset(frozen)


def _write_trials(path: Path, stimuli: Sequence[Stimulus], table: TrialTable) -> Tally:
    tally = Tally(stimuli)

    def rows() -> Iterator[list[Any]]:
        for trial in table.trials:
            tally.add(trial)
            splits = {stimuli[at].split for at in trial.images if at is not None}
            yield [
                trial.participant,
                trial.number,
                *["" if at is None else stimuli[at].image for at in trial.images],
                "mixed" if len(splits) > 1 else "".join(splits),
                trial.expected,
                trial.response,
                None if trial.correct is None else f"{trial.correct:.4g}",
                trial.rt_ms,
                trial.excluded,
                *trial.details,
            ]

    outcome = ["split", "expected", "response", "correct", "rt_ms", "excluded"]
    columns = ["participant", "trial", *table.image_columns, *outcome, *table.detail_columns]
    write_table(path, columns, rows(), simulated=table.simulated)
    return tally


def _leak_notes(stimuli: Sequence[Stimulus]) -> list[str]:
    """Our own splits keep identical files together, but a user's may not."""
    splits = defaultdict(set)
    for stimulus in stimuli:
        splits[stimulus.file].add(stimulus.split)
    leaks = sum(len(found) > 1 for found in splits.values())
    return [f"The splits that came with the images put {leaks:,} identical files in two splits."] if leaks else []
