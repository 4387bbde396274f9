"""Simulated observers of anchored triplets, fitted to real answers. Their model is not the sampler's.

Each distance is seen with Gaussian noise that grows with it, and some answers are guesses. The number of dimensions is
the one that best predicts real answers which the fit did not see.
"""

import csv
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.special import ndtr


@dataclass
class Observers:
    images: list
    points: np.ndarray
    weber: float
    floor: float
    guesses: float
    real_accuracy: float = 0
    """Of their likelier answer, on those real answers."""

    def left_chance(self, triplets, library=np, phi=ndtr):
        reference, left, right = (self.points[triplets[:, at]] for at in range(3))
        to_left, to_right = (((reference - one) ** 2).sum(1) + 1e-9 for one in (left, right))
        noise = library.sqrt(self.floor**2 + self.weber**2 * (to_left + to_right))
        return self.guesses / 2 + (1 - self.guesses) * phi((library.sqrt(to_right) - library.sqrt(to_left)) / noise)


def _fit(images, start, triplets, votes):
    """`triplets` have the chosen image on the left."""
    points, noise = torch.tensor(start, requires_grad=True), torch.tensor([-1.5, -2.5], dtype=float, requires_grad=True)
    optimiser = torch.optim.LBFGS([points, noise], max_iter=150, line_search_fn="strong_wolfe")
    triplets, votes = torch.tensor(triplets), torch.tensor(votes)

    def model():
        # The floor is fixed, and so sets the scale against which the points are held.
        return Observers(images, points, noise[0].exp(), 0.3, noise[1].sigmoid())

    def loss():
        optimiser.zero_grad()
        value = (points**2).sum() / 8 - (votes * model().left_chance(triplets, torch, torch.special.ndtr).log()).sum()
        value.backward()
        return value

    optimiser.step(loss)
    fitted = model()
    return Observers(images, points.detach().numpy(), fitted.weber.item(), fitted.floor, fitted.guesses.item())


def _best(images, dimensions, training, testing):
    count, (triplets, votes) = len(images), training
    similar = np.zeros((count, count))
    np.add.at(similar, (triplets[:, 0], triplets[:, 1]), votes)
    np.add.at(similar, (triplets[:, 0], triplets[:, 2]), -votes)
    centring = np.eye(count) - 1 / count
    leading = np.linalg.eigh(centring @ (similar + similar.T) @ centring)[1][:, ::-1] * count**0.5
    fits = [_fit(images, leading[:, :size].copy(), *training) for size in dimensions]
    best = max(fits, key=lambda fit: testing[1] @ np.log(fit.left_chance(testing[0])))
    best.real_accuracy = float(np.average(best.left_chance(testing[0]) > 0.5, weights=testing[1]))
    return best


def _unpacked(archive, names, folder):
    with zipfile.ZipFile(archive) as packed:
        member = {Path(name).name: name for name in packed.namelist()}
        return [Path(packed.extract(member[name], folder)) for name in names]


def alien_eggs(data, folder):
    """Sievert's 30 shapes. Half of the randomly chosen questions are kept back."""
    with (data / "alien-egg-triplets/responses.csv").open() as file:
        rows = list(csv.DictReader(file))
    names = sorted({row["head_filename"] for row in rows})
    triplets = np.array(
        [[names.index(row[f"{part}_filename"]) for part in ("head", "winner", "loser")] for row in rows]
    )
    is_kept = np.array([row["alg_ident"] == "RandomSampling" and at % 2 == 0 for at, row in enumerate(rows)])
    parts = [(triplets[part], np.ones(part.sum())) for part in (~is_kept, is_kept)]
    return _best(_unpacked(data / "alien-egg-triplets/images.zip", names, folder), (1, 2, 3, 4), *parts)


def materials(data, folder):
    """The 100 materials of Lagunas et al., with their split."""
    with (data / "material-triplets/index.csv").open() as file:
        names = [row["image"] for row in csv.DictReader(file)]

    def part(split):
        stored = json.loads((data / f"material-triplets/answers_processed_{split}.json").read_text())
        triplets, votes = np.array(stored["answers"]), np.array(stored["agreement"], float)
        return np.vstack([triplets, triplets[:, [0, 2, 1]]]), votes.T.ravel()

    return _best(
        _unpacked(data / "material-triplets/images.zip", names, folder), (3, 5, 8, 12), part("train"), part("test")
    )
