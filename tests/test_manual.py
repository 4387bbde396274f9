"""The manual keeps up with the product."""

import re
from pathlib import Path

import pytest

from experiments.studies.export import export_study
from experiments.studies.simulation import simulate
from experiments.studies.tasks import TASKS
from fechner.experiment.reference import PAGES, reference
from tests.support.studies import make_study

TOP = Path(__file__).parents[1]
DOCS = TOP / "docs"


def test_the_page_of_keys_is_todays_schema():
    assert (DOCS / "keys.md").read_text() == reference(), "run: ./manage.py list_keys > docs/keys.md"


def test_every_key_is_explained_on_a_page_that_its_section_links_to():
    unexplained = []
    for section in reference().split("\n## ")[1:]:
        pages = PAGES["".join(re.findall(r"^`\[+(\w+)", section))]
        text = "".join((DOCS / f"{page}.md").read_text() for page in pages)
        unexplained += [
            key for key in re.findall(r"^\| `(\w+)`", section, re.MULTILINE) if not re.search(rf"\b{key}\b", text)
        ]
    assert not unexplained


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [TOP / "README.md", *DOCS.glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                assert anchor in {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}, (
                    page,
                    anchor,
                )


@pytest.mark.django_db
def test_the_example_of_a_new_task_reaches_a_dataset(glyphs, monkeypatch):
    exec(re.search(r"```python\n(.*?)```", (DOCS / "extending.md").read_text(), re.DOTALL)[1], example := {})
    monkeypatch.setitem(TASKS, "spotting", example["Spotting"])
    study = make_study(glyphs, base={"task": "spotting"}, target=min(glyphs.iterdir()).name, simulated=3)
    simulate(study, 3)
    assert export_study(study).manifest.statistics.accuracy > 0.5
