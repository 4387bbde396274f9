from pathlib import Path

import pytest

from tests.support import datasets
from training.engine.grid import all_records
from training.engine.plan import Plan
from training.engine.results import run_folder
from training.engine.sweep import run_sweep


@pytest.fixture(scope="session")
def dataset(glyphs, tmp_path_factory):
    return datasets.glyph_dataset(glyphs, tmp_path_factory.mktemp("engine"))


@pytest.fixture(scope="session")
def triplets(glyphs, tmp_path_factory):
    return datasets.triplet_dataset(glyphs, tmp_path_factory.mktemp("triplets"))


@pytest.fixture(scope="session")
def iam(tmp_path_factory):
    return datasets.write_iam_lines(tmp_path_factory.mktemp("iam"))


@pytest.fixture(scope="session")
def lines(iam, tmp_path_factory):
    return datasets.line_dataset(iam, tmp_path_factory.mktemp("lines"))


@pytest.fixture(scope="session")
def trocr(tmp_path_factory):
    return datasets.write_tiny_trocr(tmp_path_factory.mktemp("trocr"))


@pytest.fixture
def family(request, dataset, lines):
    """The arguments of `sweep` for a tiny model of each family."""
    if request.param == "trocr":
        return {"on": lines, "models": [str(request.getfixturevalue("trocr"))], "pretrained": True}
    return {
        "resnet": {"on": dataset},
        "vit": {"on": dataset, "models": ["test_vit"]},
        "prednet": {"on": dataset, "models": ["prednet"], "prednet": {"channels": [4, 8], "still_steps": 3}},
        "crnn": {"on": lines, "models": ["crnn-small"]},
        "resnet-crnn": {"on": lines},
    }[request.param]


@pytest.fixture
def sweep(dataset, tmp_path):
    """Runs a plan, on a GPU if there is one, and returns each run's record by its folder."""

    def run(out="out", transfer=(), emit=lambda event: None, on=dataset, evaluate=(), labelled=None, **train):
        transfers = [
            {"name": f"to-{at}", "mode": mode, "epochs": 2, "dataset": target.folder}
            for at, (target, mode) in enumerate(transfer)
        ]
        settings = datasets.TINY | {"arms": ["control", "psi", "psi-shuffled"]} | train
        parts = {"transfer": transfers, "evaluate": list(evaluate), "labelled": labelled and labelled.folder}
        plan = Plan.model_validate({"dataset": on.folder, "train": settings} | parts, context={"folder": Path()})
        run_sweep(plan, tmp_path / out, tmp_path / "cache", emit)
        return {run_folder(tmp_path / out, record.run): record for record in all_records(plan, tmp_path / out)}

    return run
