#!/usr/bin/env python3
"""The `fechner` command, from a checkout."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    if find_spec("fechner") is None:
        venv = Path(__file__).resolve().parent / ".venv"
        if not (venv / "installed").exists() or Path(sys.prefix) == venv:
            sys.exit("Fechner is not installed yet. Run `make setup` first.")
        os.execv(venv / "bin" / "python", [str(venv / "bin" / "python"), *sys.argv])

    from fechner.cli import main

    main()
