import io

import httpx
import numpy as np
import pytest
from PIL import Image

from experiments.datasets.pictures import perturb
from tests.support.studies import Person, make_study


def test_perturbations_have_their_stated_strength():
    grey = Image.new("L", (200, 200), 128)
    assert np.std(perturb(grey, "noise", 0.12, seed=1)) / 255 == pytest.approx(0.12, rel=0.03)
    assert perturb(Image.new("L", (2, 2), 255), "contrast", 0.2, seed=1).getpixel((0, 0)) == 153

    edge = Image.fromarray(np.tile(np.repeat(np.uint8([0, 255]), 100), (9, 1)))
    spread = np.diff(np.asarray(perturb(edge, "blur", 5, seed=1), float)[4])
    assert np.sqrt(np.cov(np.arange(199), aweights=spread, ddof=0)) == pytest.approx(5, rel=0.05)


def test_everybody_gets_the_same_perturbed_pixels_and_only_their_own_pictures(site, glyphs):
    noise = [{"kind": "noise", "levels": [0.2]}]
    study = make_study(glyphs, task="transcription", trials_per_participant=80, perturbations=noise, stimulus_px=64)
    with httpx.Client(base_url=f"{site}/api/participant/pictures/", trust_env=False) as client:
        tokens = [Person(study).consent().step["pictures"] for _ in range(2)]
        first, second = ([client.get(f"{token}/{number}").content for number in range(80)] for token in tokens)
        assert (client.get(f"{tokens[0]}/80").status_code, client.get(f"x{tokens[0]}/0").status_code) == (404, 401)
    assert set(first) == set(second) and first != second
    picture = Image.open(io.BytesIO(first[0]))
    assert picture.size == (64, 64) and np.std(np.asarray(picture)[:4]) > 15
