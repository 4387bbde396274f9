"""What a dataset teaches, and whether it can be trained on. No torch."""

from collections.abc import Sequence
from typing import Literal

from experiments.datasets.errors import InputError, first_few
from experiments.datasets.folder import PsychDataset
from experiments.datasets.records import SPLITS, LabelledStimulus, Stimulus
from experiments.datasets.transcripts import plain
from training.engine.arms import ARMS
from training.engine.config import TrainSection

Target = Literal["classes", "text"]
MAX_LINE_CHARACTERS = 500


def target_of(stimuli: Sequence[Stimulus], task: str) -> Target:
    """Where people told classes apart, those are learnt. Otherwise text is, if there is any."""
    if task == "transcription":
        return "text"
    about_classes = task and any(stimulus.label for stimulus in stimuli)
    return "text" if not about_classes and any(stimulus.text for stimulus in stimuli) else "classes"


def dataset_target(dataset: PsychDataset) -> Target:
    return target_of(dataset.stimuli, dataset.manifest.task)


def text_of(stimulus: LabelledStimulus) -> str:
    """Empty for a line that has no known text and that nobody has read. Such lines are left out."""
    return plain(stimulus.text) or stimulus.consensus or ""


def training_rts(stimuli: Sequence[LabelledStimulus], target: Target) -> list[float | None]:
    """None for every image that is held out or has no RT. A line's RT is per character, or it would measure length."""
    sizes = [len(text_of(stimulus)) if target == "text" else 1 for stimulus in stimuli]
    return [
        stimulus.rt_ms / size if stimulus.split == "train" and stimulus.rt_ms and size else None
        for stimulus, size in zip(stimuli, sizes, strict=True)
    ]


def require_images(name: str, stimuli: Sequence[Stimulus]) -> None:
    if not all(stimulus.file for stimulus in stimuli):
        raise InputError(f"{name}: its stimuli are known only by name; training needs their images, in [stimuli]")


def check_stimuli(name: str, stimuli: Sequence[Stimulus], task: str) -> Target:
    """Refuse images on which no model can be trained and tested. Returns what would be learnt."""
    target = target_of(stimuli, task)
    require_images(name, stimuli)
    if target == "classes":
        _require_labels(name, stimuli, "`label` or `text`")
    for split in SPLITS:
        if not any(stimulus.split == split for stimulus in stimuli):
            raise InputError(f"{name}: too few images or groups per class to fill the {split} split")
    if target == "text":
        if long := [repr(stimulus.image) for stimulus in stimuli if len(stimulus.text) > MAX_LINE_CHARACTERS]:
            raise InputError(f"{name}: the text of {first_few(long, 3)} is over {MAX_LINE_CHARACTERS} characters")
    else:
        require_classes(name, stimuli)
    return target


def _require_labels(name: str, stimuli: Sequence[Stimulus], columns: str) -> None:
    if unlabelled := [repr(stimulus.image) for stimulus in stimuli if not stimulus.label]:
        raise InputError(
            f"{name}: no label for {first_few(unlabelled, 3)}; "
            f"put the images in a folder for each class, or give a table with a {columns} column"
        )


def require_classes(name: str, stimuli: Sequence[Stimulus]) -> None:
    _require_labels(name, stimuli, "`label`")
    classes = {split: {stimulus.label for stimulus in stimuli if stimulus.split == split} for split in SPLITS}
    if len(classes["train"]) < 2:
        raise InputError(f"{name}: it needs at least two classes")
    if unseen := sorted(repr(label) for label in classes["test"] - classes["train"]):
        raise InputError(f"{name}: the test split has classes that training lacks: {first_few(unseen)}")


def check_arms(name: str, train: TrainSection, target: Target, task: str) -> None:
    """What can be refused before any answer has been collected."""
    if "soft-labels" in train.arms and (target == "text" or task not in ("naming", "matching")):
        raise InputError(
            f"{name}: 'soft-labels' learns from people's choices among classes, which only naming and matching give"
        )


def check_datasets(train: TrainSection, source: PsychDataset, targets: Sequence[PsychDataset]) -> None:
    for dataset in (source, *targets):
        name = dataset.manifest.name
        target = check_stimuli(name, dataset.stimuli, dataset.manifest.task)
        read = [stimulus.split for stimulus in dataset.stimuli if text_of(stimulus)]
        for split in SPLITS if target == "text" else ():
            if read.count(split) < 1 + (split == "train"):
                raise InputError(f"{name}: too few lines in the {split} split have a known text or a transcription")

    name, target = source.manifest.name, dataset_target(source)
    check_arms(name, train, target, source.manifest.task)
    rts_ms = list(filter(None, training_rts(source.stimuli, target)))
    if rts_ms and train.rt_max_ms and train.rt_max_ms <= min(rts_ms):
        raise InputError(
            f"train.rt_max_ms: every RT label is above {train.rt_max_ms:g} ms, so no image would get a penalty"
        )
    if not rts_ms and (needing := [arm for arm in train.arms if ARMS[arm].rts != "none"]):
        raise InputError(f"{name}: no training image has an RT, so {needing[0]!r} would only repeat 'control'")
    classes = {stimulus.label for stimulus in source.stimuli}
    if "soft-labels" in train.arms and all(classes.isdisjoint(s.choices) for s in source.stimuli if s.split == "train"):
        raise InputError(f"{name}: no answer names a class, so 'soft-labels' would only repeat 'control'")
