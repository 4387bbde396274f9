"""Train without Django: python -m training.engine PLAN.toml [--out DIR]"""

import argparse
import gc
import os
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import NoReturn

from experiments.datasets.errors import InputError
from experiments.datasets.sections import read_file
from training.engine.events import Emit, Event, Failed, Ready
from training.engine.plan import Plan
from training.engine.progress_bars import ProgressBars


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m training.engine", description="Train on a Psych dataset.")
    parser.add_argument("file", type=Path, help="a TOML or JSON plan; see docs/training.md")
    parser.add_argument("--out", type=Path, help="where results go (default: results/ and the file's name)")
    parser.add_argument("--cache", type=Path, help="where decoded images are kept (default: cache/ in --out)")
    parser.add_argument(
        "--supervised", action="store_true", help="print events as JSON lines, and stop when standard input closes"
    )
    parser.add_argument(
        "--shared", metavar="NAME", help="with --supervised: train the pieces that standard input names, beside others"
    )
    options = parser.parse_args()
    out = options.out or Path("results") / options.file.stem
    cache = options.cache or out / "cache"
    with suppress(InputError):  # it is reported below, in the caller's form
        if (processes := read_file(options.file, Plan).train.processes) > 1 and "RANK" not in os.environ:
            _become_launcher(processes)
    if options.supervised:
        return _run_supervised(options.file, out, cache, options.shared)
    try:
        with ProgressBars() as bars:
            _run(options.file, out, cache, bars.show_event)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    if os.environ.get("RANK", "0") == "0":
        print(f"Results are in {out}")
    return 0


def _become_launcher(processes: int) -> NoReturn:
    """torchrun starts this command again in each process, and stops them all if one fails."""
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // processes)))
    torchrun = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={processes}", "--no-python"]
    os.execv(sys.executable, [sys.executable, "-P", *torchrun, sys.executable, *sys.orig_argv[1:]])


def _run(file: Path, out: Path, cache: Path, emit: Emit, ask: Callable[[], str] | None = None, name: str = "") -> None:
    plan = read_file(file, Plan)
    # Imported late, so that a bad file is refused before torch has loaded.
    gc.disable()  # two fifths of loading torch would go to searching it for cycles
    from training.engine.device import choose_hardware, tune_process
    from training.engine.memory import refuse_what_does_not_fit
    from training.engine.sweep import run_sweep

    gc.freeze()
    gc.enable()
    tune_process()
    if choose_hardware(plan.train.device).device.type == "cpu":
        refuse_what_does_not_fit(int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    run_sweep(plan, out, cache, emit, ask, name)


def _run_supervised(file: Path, out: Path, cache: Path, name: str | None) -> int:
    # Whatever a library prints must not mix with the events.
    events = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1, encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def emit(event: Event) -> None:
        events.write(event.model_dump_json() + "\n")

    orders: SimpleQueue[str] = SimpleQueue()

    def follow_supervisor() -> None:
        # Unbuffered, since a buffer's lock would be held when the interpreter exits.
        for line in os.fdopen(sys.stdin.fileno(), "rb", buffering=0):
            orders.put(line.decode().strip())
        os._exit(1)

    def ask() -> str:
        emit(Ready())
        return orders.get()

    threading.Thread(target=follow_supervisor, daemon=True).start()
    try:
        _run(file, out, cache, emit, ask if name else None, name or "")
    except InputError as error:
        emit(Failed(reason=str(error)))
        return 1
    except Exception as error:
        emit(Failed(reason=f"{type(error).__name__}: {error}"))  # first, since the log's disk may be what is full
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
