"""The README that travels with a dataset."""

from experiments.datasets.folder import SIMULATED_WARNING, Manifest

RT_LABELS = {
    "model": "the image's effect in a shrunk model of log RT that also has terms for participant and condition",
    "mean": "the plain mean of the image's RTs",
}


def summary(manifest: Manifest) -> str:
    """The dataset in a paragraph, for its card and for reports."""
    splits = ", ".join(f"{count:,} {split}" for split, count in manifest.images.items())
    classes = f" in {manifest.classes:,} classes" if manifest.classes else ""
    sentences = [f"{manifest.name} has {sum(manifest.images.values()):,} images{classes} ({splits})."]
    if manifest.trials:
        kind = "simulated participant" if manifest.simulated else "participant"
        people = f"{manifest.participants:,} {kind}{'' if manifest.participants == 1 else 's'}"
        used = manifest.trials - sum(manifest.exclusions.values())
        sentences.append(f"Its labels rest on {used:,} trials of the {manifest.task} task, from {people}.")
        if manifest.exclusions:
            reasons = "; ".join(f"{reason}: {count:,}" for reason, count in manifest.exclusions.items())
            sentences.append(f"Other trials are kept, but count for no label ({reasons}).")
        sentences.append(
            f"{manifest.images_with_rt:,} images have an RT label, which is {RT_LABELS[manifest.rt_label]}. "
            "Labels of training images use training trials alone."
        )
    return " ".join([*sentences, *manifest.notes])


def dataset_card(manifest: Manifest) -> str:
    warning = f"**{SIMULATED_WARNING}**\n\n" if manifest.simulated else ""
    return f"""# {manifest.name}

{warning}{summary(manifest)}

| File | Holds |
|---|---|
| `images/` | Each image, unperturbed, named by the SHA-256 of its content. |
| `stimuli.jsonl` | A line for each image: its name in the input, file, label, group, split and human labels. |
| `labels.csv` | The human labels, for a spreadsheet. `rt_ms` is empty where there is no RT. |
| `trials.csv` | Every trial. `excluded` gives the reason if no label counts it. |
| `manifest.json` | Counts and settings. |
| `SHA256SUMS` | Check with `sha256sum --check SHA256SUMS`. This file's own hash identifies the dataset. |

Frozen by Fechner.
"""
