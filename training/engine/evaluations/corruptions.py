"""Accuracy under the 15 corruptions of ImageNet-C (Hendrycks and Dietterich 2019), made afresh for any images."""

import io
import os
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import AfterValidator, BeforeValidator, Field

from experiments.datasets.errors import InputError
from experiments.datasets.sections import as_list, fingerprint, require_distinct, require_known
from training.engine.evaluations.base import Description
from training.engine.evaluations.bench import Bench, Pictures, Subject
from training.engine.evaluations.labelled import PROBE, OnClasses, classifier_of, is_right
from training.engine.inputs.cache import ArrayCache
from training.engine.scores import Measurement, Score, mean_score

KINDS = (
    *("gaussian_noise", "shot_noise", "impulse_noise", "defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    *("snow", "frost", "fog", "brightness", "contrast", "elastic_transform", "pixelate", "jpeg_compression"),
)
# The others follow numpy's global seed, and some refuse the argument.
TAKE_A_SEED = ("impulse_noise", "glass_blur")
# The severities are set for this size, and the published files have this quality.
SIDE, JPEG_QUALITY = 224, 85
IMAGES_THAT_REPAY_PROCESSES = 500
Listed = (Field(min_length=1), BeforeValidator(as_list), AfterValidator(require_distinct))


class Corruptions(OnClasses):
    title = "Corruptions"
    metrics = ("top1", "corruption_top1")
    alters_pictures = True

    kind: Literal["corruptions"] = "corruptions"
    corruptions: Annotated[
        list[Annotated[str, AfterValidator(lambda name: require_known(name, KINDS, "corruption"))]], *Listed
    ] = list(KINDS)
    severities: Annotated[list[Annotated[int, Field(ge=1, le=5)]], *Listed] = [1, 2, 3, 4, 5]
    max_images: int = Field(500, ge=1, le=50_000)

    def _sample(self, bench: Bench) -> list[int]:
        return sorted(np.random.default_rng(bench.seed).permutation(bench.test)[: self.max_images].tolist())

    def describe(self, bench: Bench) -> Description:
        drawn = f"{self.max_images:,} drawn from " * (self.max_images < len(bench.test))
        return Description(
            f"Top-1 accuracy under ImageNet-C-style corruptions, on {drawn}{self.on_what(bench)}. {PROBE}"
        )

    def measure(self, subject: Subject, bench: Bench) -> Measurement:
        labels, sample = self.labels(bench.dataset.stimuli), self._sample(bench)
        classifier, clean = classifier_of(subject, bench, labels), bench.pictures(sample)
        rights = {
            f"{kind}/{severity}": is_right(
                classifier, subject.features(self._corrupted(bench, sample, kind, severity)), labels[sample]
            )
            for kind, severity in product(self.corruptions, self.severities)
        }
        return Measurement(
            [
                mean_score("top1", is_right(classifier, subject.features(clean), labels[sample])),
                mean_score("corruption_top1", np.mean(list(rights.values()), axis=0)),
                *(Score("corruption_top1", condition, float(right.mean())) for condition, right in rights.items()),
            ]
        )

    def _corrupted(self, bench: Bench, sample: list[int], kind: str, severity: int) -> Pictures:
        files = [bench.dataset.image_path(bench.dataset.stimuli[at]) for at in sample]
        name = fingerprint([file.name for file in files], kind, severity, version("imagecorruptions-imaug"))

        def make() -> Iterator[tuple[int, NDArray[Any]]]:
            from joblib import Parallel, delayed

            is_large = len(files) * len(self.corruptions) * len(self.severities) >= IMAGES_THAT_REPAY_PROCESSES
            # Threads would share numpy's global seed.
            processes = Parallel(os.cpu_count() if is_large else 1, return_as="generator")
            for at, jpeg in enumerate(processes(map(delayed(partial(corrupted_jpeg, kind, severity)), files))):
                bench.progress(f"Making {kind} {severity}", at + 1, len(files))
                yield at, np.frombuffer(jpeg, np.uint8)

        jpegs = ArrayCache(bench.cache / name, len(files), make)
        return Pictures(name, len(files), lambda at: Image.open(io.BytesIO(jpegs[at].tobytes())))


def corrupter() -> Any:
    try:
        from imagecorruptions import corrupt
    except ImportError as error:
        raise InputError(
            f"evaluate: corruptions need OpenCV, which does not load ({error}); "
            "on Debian or Ubuntu, install libgl1 and libglib2.0-0"
        ) from None
    return corrupt


def corrupted_jpeg(kind: str, severity: int, file: Path) -> bytes:
    with Image.open(file) as image:
        pixels = np.array(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC))
    seed = int(fingerprint(file.name, kind, severity)[:7], 16)
    np.random.seed(seed)
    options = {"seed": seed} if kind in TAKE_A_SEED else {}
    encoded = io.BytesIO()
    corrupted = corrupter()(pixels, corruption_name=kind, severity=severity, **options)
    Image.fromarray(corrupted).save(encoded, "JPEG", quality=JPEG_QUALITY)
    return encoded.getvalue()
