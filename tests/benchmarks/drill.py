"""The fault drill in its long form: drill.py [embedded|scaled] [SEED]. It needs root, to mount a small disk."""

import json
import os
import sys
import tempfile
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # the undisturbed run must add its numbers up in the same order
sys.path.insert(0, str(Path(__file__).parents[2]))
from playwright.sync_api import sync_playwright

from experiments.studies.glyphs import draw_alphabet
from tests.support.deployments import Embedded, Scaled
from tests.support.drill import Drill, small_disk
from tests.support.programs import launch_chromium


def main(set_up="embedded", seed="1"):
    kind, rounds = {"embedded": (Embedded, 3), "scaled": (Scaled, 2)}[set_up]
    with tempfile.TemporaryDirectory() as folder, small_disk(1000) as disk, sync_playwright() as playwright:
        draw_alphabet(images := Path(folder, "glyphs"), letters=8, drawings=10, seed=7)
        page = launch_chromium(playwright).new_context(ignore_https_errors=True).new_page()
        with kind(folder, disk) as lab:
            print(json.dumps(Drill(lab, page, int(seed), epochs=100, outage_s=8).run(images, 30, rounds)))


if __name__ == "__main__":
    main(*sys.argv[1:])
