"""Prints the libraries of an image: python docker/requirements.py web|trainer"""

import re
import sys
import tomllib
from pathlib import Path

ONLY_FOR_TRAINING = {"imagecorruptions-imaug", "peft", "timm", "torch", "torchvision", "transformers"}

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in [*project["dependencies"], *project["optional-dependencies"]["servers"]]:
    if sys.argv[1] == "trainer" or re.split(r"[^\w-]", requirement)[0] not in ONLY_FOR_TRAINING:
        print(requirement)
