import tempfile
from pathlib import Path

from experiments.datasets.freeze import freeze
from experiments.datasets.importing.recipe import Recipe


def imported(folder, stimuli=None, **responses):
    """The frozen dataset, and what the importer said."""
    home = Path(tempfile.mkdtemp(dir=folder))
    recipe = Recipe.model_validate({"name": "test", "stimuli": stimuli, "responses": responses})
    read = recipe.read(home / "images")
    return freeze(recipe.edition, read.stimuli, read.table, home / "images", home / "datasets"), read
