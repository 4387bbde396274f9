"""Getting an installation ready: its first account, and a study to try."""

import secrets
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from experiments.datasets.stimuli import StimuliSection, read_stimuli
from experiments.hosting.locks import alone
from experiments.projects.models import Role, default_project
from experiments.studies.glyphs import draw_alphabet
from experiments.studies.models import Study
from experiments.studies.opening import draft_study, open_study
from experiments.studies.quality import Quality
from experiments.studies.tasks import parse_design
from training.runs.sweeps import PYTHON

DEMO = "demo-glyphs"
DEMO_DESIGN = {
    "task": "2afc",
    "trials_per_participant": 24,
    "judgments_per_stimulus": 20,
    "perturbations": [{"kind": "blur", "levels": [0, 2, 4]}, {"kind": "noise", "levels": [0.18, 0.38]}],
    "practice_trials": 4,
    "catch_trials": 2,
    "devices": ["desktop", "tablet", "phone"],
    "wording": {
        "title": "Letters of an invented alphabet",
        "instructions": "You will see two handwritten letters. Decide whether they are the same letter or not.",
    },
    # Nobody who is only trying Fechner out should be turned away or excluded.
    "practice_pass": 0,
    "quality": {rule: {"action": "flag"} for rule in Quality.model_fields},
}


def announce_dashboard(say: Callable[[str], None]) -> None:
    """Makes the first account, if there is none. Only a hash of its password is kept."""
    say(f"Dashboard:   {settings.PUBLIC_URL}/dashboard/")
    with alone("admin"):
        if User.objects.exists():
            say("             (lost the password? run the command `changepassword admin`)")
            return
        password = settings.ADMIN_PASSWORD or secrets.token_urlsafe(12)
        with transaction.atomic():
            admin = User.objects.create_superuser("admin", password=password)
            default_project().memberships.create(user=admin, role=Role.OWNER)
    say("Username:    admin")
    say(
        "Password:    "
        + ("as in FECHNER_ADMIN_PASSWORD" if settings.ADMIN_PASSWORD else f"{password}  (shown only now)")
    )


def demo_study() -> Study:
    if study := Study.objects.filter(project=default_project(), name=DEMO, simulated=False, pool_size__gt=0).first():
        return study
    with tempfile.TemporaryDirectory() as scratch:
        studied, other = Path(scratch, "studied"), Path(scratch, "other")
        draw_alphabet(studied, letters=8, drawings=16, seed=1)
        draw_alphabet(other, letters=8, drawings=10, seed=2)

        # In a process of its own, since freezing loads 80 MB of libraries that the server would keep.
        freezing = ["import_data", "--images", str(other), "--name", "demo-other-alphabet", "--out", f"{scratch}/out"]
        subprocess.run([*PYTHON, "-m", "fechner", *freezing], stdout=subprocess.DEVNULL, check=True)

        section = StimuliSection(images=studied)
        shown = read_stimuli(section, settings.IMAGE_STORE)
        return open_study(DEMO, draft_study(parse_design(DEMO_DESIGN), section, shown, seed=0))
