"""Adding generated counterparts to a set of stimuli."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

from django.conf import settings

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically, scratch_in
from experiments.datasets.images import MAX_IMAGES, open_images, store_images
from experiments.datasets.progress import Progress
from experiments.datasets.records import Stimulus
from experiments.datasets.sections import fingerprint
from experiments.hosting import storage
from experiments.hosting.images import fetch_images, put_images
from training.engine.counterparts.section import CounterpartsSection, Order
from training.engine.events import EVENT, Activity, Failed
from training.runs.sweeps import PYTHON


def counterparts_of(
    stimuli: Sequence[Stimulus], section: CounterpartsSection, seed: int, progress: Progress
) -> list[Stimulus]:
    """For stimuli that have their splits. The generator sees no held-out image, and its own are all for training."""
    real = [stimulus for stimulus in stimuli if stimulus.split == "train"]
    if not all(stimulus.label and not stimulus.text for stimulus in real):
        raise InputError("[counterparts] are drawn by class, so every training image needs a label, and no text")
    if len(stimuli) + len(real) * section.per_image > MAX_IMAGES:
        raise InputError(f"counterparts.per_image: the set would be over the limit of {MAX_IMAGES:,} images")
    # Kept for good: another machine would draw other images, and so turn a running study into a new one.
    same = fingerprint(section.model_dump(exclude={"device"}), seed, [(image.file, image.label) for image in real])
    listing = settings.FECHNER_HOME / "counterparts" / f"{same}.json"
    if not storage.fetch(listing).exists():
        files = _generate(real, section, seed, listing.parent, progress)
        with atomically(listing) as scratch:
            scratch.write_text(json.dumps(files), encoding="utf-8")
    generated = [
        Stimulus(f"generated-{copy}/{original.image}.png", file, original.label, split="train", generated=True)
        for original, files in zip(real, json.loads(listing.read_bytes()), strict=True)
        for copy, file in enumerate(files, 1)
    ]
    fetch_images(generated)
    put_images(generated)
    storage.put(listing)
    return generated


def _generate(
    real: Sequence[Stimulus], section: CounterpartsSection, seed: int, parent: Path, progress: Progress
) -> list[list[str]]:
    """The names in the image store, by original."""
    with scratch_in(parent) as folder:
        (out := folder / "counterparts").mkdir(parents=True)
        images, labels = [settings.IMAGE_STORE / image.file for image in real], [image.label for image in real]
        order = Order(section=section, seed=seed, images=images, labels=labels, out=out)
        (folder / "order.json").write_text(order.model_dump_json(), encoding="utf-8")
        command = [*PYTHON, "-m", "training.engine.counterparts", str(folder / "order.json")]
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as engine:
            # If this process goes, the engine's next event meets a closed pipe, which ends it too.
            for event in map(EVENT.validate_json, engine.stdout or ()):
                if isinstance(event, Failed):
                    raise InputError(event.reason)
                if isinstance(event, Activity):
                    progress(event.text, event.done, event.total)
        if engine.returncode:
            raise InputError(f"counterparts: the generator stopped with code {engine.returncode}")
        with open_images(out) as drawn:
            stored = dict(
                zip(drawn, store_images(out, list(drawn.values()), settings.IMAGE_STORE, progress), strict=True)
            )
    return [[stored[f"{row}-{copy}.png"] for copy in range(section.per_image)] for row in range(len(real))]
