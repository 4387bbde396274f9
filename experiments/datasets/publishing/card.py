"""The README that travels with a dataset. Its front matter is what Hugging Face `datasets` reads."""

import json
from collections.abc import Iterator

from experiments.datasets.folder import SIMULATED_WARNING, STIMULI_CSV, TRIALS_CSV, Manifest
from experiments.datasets.psychometric import Curve

RT_LABELS = {
    "model": "the image's effect in a shrunk model of log RT that also has terms for participant and condition",
    "mean": "the plain mean of the image's RTs",
}
MIN_TRIPLETS_FOR_CEILING = 20
PAPERS_KINDS = {"matching": "Psych-ImageNet", "2afc": "Psych-Omniglot", "transcription": "Psych-IAM"}


def summary(manifest: Manifest) -> str:
    """A methods paragraph, from the real counts."""
    splits = ", ".join(f"{count:,} {split}" for split, count in manifest.images.items())
    classes = f" in {manifest.classes:,} classes" if manifest.classes else ""
    things = "images" if manifest.has_pictures else "stimuli, known only by name"
    opening = f"{manifest.name} has {sum(manifest.images.values()):,} {things}{classes} ({splits})."
    return " ".join([opening, *manifest.notes, *(_findings(manifest) if manifest.trials else ())])


def _findings(manifest: Manifest) -> Iterator[str]:
    found = manifest.statistics
    kind = "simulated participant" if manifest.simulated else "participant"
    people = f", from {manifest.participants:,} {kind}{'s' * (manifest.participants > 1)}" * bool(manifest.participants)
    used = manifest.trials - sum(manifest.exclusions.values())
    yield f"The labels rest on {used:,} trials of the {manifest.task} task{people}."
    if manifest.exclusions:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in manifest.exclusions.items())
        yield f"Other trials are kept, but count for no label ({reasons})."
    if found.accuracy is not None:
        misses = f", with {found.misses:,} misses counted as wrong" * bool(found.misses)
        measure = "Character accuracy" if manifest.task == "transcription" else "Accuracy"
        yield f"{measure} was {found.accuracy:.1%}{misses}."
    if found.median_rt_ms is not None:
        yield (
            f"The median RT was {found.median_rt_ms:,.0f} ms. {manifest.images_with_rt:,} images have an RT label, "
            f"which is {RT_LABELS[manifest.rt_label]}. RT labels of training images use training trials alone."
        )
    if reliability := found.reliability:
        figures = f"{reliability.split_half:.2f} ({reliability.whole:.2f} corrected)"
        yield f"Split-half reliability of per-image RT is {figures}."
        if reliability.more_judgments_per_stimulus:
            yield f"About {reliability.more_judgments_per_stimulus:,} more judgments for each image would reach 0.8."
    if (ceiling := found.noise_ceiling) and ceiling.triplets >= MIN_TRIPLETS_FOR_CEILING:
        yield (
            f"On the {ceiling.triplets:,} triplets with several answers, the noise ceiling lies between "
            f"{ceiling.lower:.1%} and {ceiling.upper:.1%}."
        )
    for curve in found.curves:
        if curve.threshold is not None:
            interval = f"95% interval {curve.threshold_low:.3g} to {curve.threshold_high:.3g}"
            yield f"The threshold for {curve_name(curve)} is {curve.threshold:.3g} ({interval})."


def curve_name(curve: Curve) -> str:
    return curve.perturbation + (f" in the condition {curve.condition}" if curve.condition else "")


def dataset_card(manifest: Manifest, tables: dict[str, dict[str, str]]) -> str:
    """`tables` gives each table's Parquet file for each split."""
    publication = manifest.publication
    configs = [
        {
            "config_name": name,
            "default": name == "stimuli",
            "data_files": [{"split": s, "path": p} for s, p in files.items()],
        }
        for name, files in tables.items()
        if files
    ]
    front = {"pretty_name": manifest.name, "license": publication.license.lower() or "unknown", "configs": configs}
    paragraphs = [
        "---\n" + "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in front.items()) + "---",
        f"# {manifest.name}, version {manifest.version}",
        f"**{SIMULATED_WARNING}**" * manifest.simulated,
        publication.description,
        f"A dataset of the same kind as {PAPERS_KINDS.get(manifest.task)}." * (manifest.task in PAPERS_KINDS),
        f"Authors: {', '.join(publication.authors)}" * bool(publication.authors),
        f"Licence: {publication.license or 'not stated'}",
        f"Cite as: {publication.citation}" * bool(publication.citation),
        f"## Methods\n\n{summary(manifest)}",
        f"""## Files

| File | Holds |
|---|---|
| `{TRIALS_CSV}` | Every trial. `excluded` gives the reason if no label counts it. |
| `{STIMULI_CSV}`, `stimuli.jsonl` | Every stimulus, with its split and human labels. |
| `labels.csv` | The main labels, safe to open in a spreadsheet. The files in `data/` are unaltered, and are not. |
| `images/` | Each image, unperturbed, named by the SHA-256 of its content. |
| `parquet/` | The two tables by split, with images, for `datasets.load_dataset(folder, "stimuli")` or `"trials"`. |
| `codebook.csv` | What each column means. |
| `manifest.json` | Counts, exclusions, reliability and psychometric curves. |
| `dataset_description.json`, `croissant.json` | Psych-DS and Croissant metadata. |
| `SHA256SUMS` | Check with `sha256sum --check SHA256SUMS`. This file's own hash identifies the dataset. |

Frozen by Fechner.""",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
