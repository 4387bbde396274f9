"""Runs a short-lived part of the engine: python -m training.engine.errand MODULE [ARGUMENTS]"""

import gc
import runpy
import sys

if __name__ == "__main__":
    gc.set_threshold(100_000)  # at the default, two fifths of loading torch go to searching it for cycles
    runpy.run_module(f"training.engine.{sys.argv.pop(1)}", run_name="__main__")
    gc.freeze()  # and so does most of leaving
