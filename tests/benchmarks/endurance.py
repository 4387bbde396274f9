"""2,000 participants, each sending one trial a second for five minutes: endurance.py [embedded|scaled]

They arrive over 100 s and begin at once; the five minutes start when all are there. An answer's wait runs
from when it was due, so that a slow server cannot slow the load. In the scaled set-up nobody begins before the five
minutes: two cores that run every service cannot admit so many while the others answer.
"""

import asyncio
import gc
import json
import math
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil
import uvloop

sys.path.insert(0, str(Path(__file__).parents[2]))
from experiments.studies.glyphs import draw_alphabet
from tests.benchmarks.ingest import EVIDENCE, arrive
from tests.support.deployments import Embedded, Scaled
from tests.support.servers import open_folder

PEOPLE, SECONDS, ARRIVING_S = 2000, 300, 100
DESIGN = f"""
name = "endurance"
[study]
task = "2afc"
trials_per_participant = {SECONDS + ARRIVING_S + 40}
judgments_per_stimulus = 900
practice_trials = 0
catch_trials = 0
repeat_trials = 0
"""


class Roomy(Scaled):
    has_small_disk = False


def megabytes(lab):
    """Of the web servers, and of Fechner's other processes."""
    sizes = {"web": 0, "workers": 0}
    for service in lab.services.values():
        for process in [psutil.Process(service.process.pid), *service.below()] * ("fechner" in service.command):
            sizes["workers" if "worker" in process.cmdline() else "web"] += process.memory_info().rss / 2**20
    return {name: round(size) for name, size in sizes.items()}


async def endure(lab, slug):
    port, rng = int(lab.url.rpartition(":")[2]), random.Random(0)
    tls = lab.trust if lab.url.startswith("https") else None
    began, start = time.perf_counter(), math.inf
    waits, arrivals, acknowledged, memory, all_have_come = [], [], set(), [], asyncio.Event()

    async def take_part(due):
        nonlocal start
        await asyncio.sleep(due - time.perf_counter())
        person = await arrive(port, slug, tls)
        arrivals.append(time.perf_counter() - due)
        if len(arrivals) == PEOPLE:
            start = time.perf_counter() + 2
            all_have_come.set()
        if isinstance(lab, Scaled):
            await asyncio.wait_for(all_have_come.wait(), 2 * ARRIVING_S)
        due = time.perf_counter() + rng.random()
        for trial in [trial["id"] for trial in person.step.pop("trials")]:
            if (due := due + 1) > start + SECONDS:
                return
            await asyncio.sleep(due - time.perf_counter())
            answer = {"trial": trial, "response": "same", "rt_ms": 812.35, "evidence": EVIDENCE}
            acknowledged.update((await person.post("answers", [answer]))["stored"])
            if due >= start:
                waits.append(time.perf_counter() - due)
        raise AssertionError("a participant ran out of trials")

    async def watch_memory():
        await asyncio.wait_for(all_have_come.wait(), 2 * ARRIVING_S)
        for minute in range(SECONDS // 60 + 1):
            await asyncio.sleep(start + 60 * minute - time.perf_counter())
            memory.append(await asyncio.to_thread(megabytes, lab))

    gc.disable()  # this process's pauses would count as the server's
    people = (take_part(began + rng.uniform(0, ARRIVING_S)) for _ in range(PEOPLE))
    errors = [repr(error) for error in await asyncio.gather(watch_memory(), *people, return_exceptions=True) if error]
    stored = [pk for (pk,) in lab.query("SELECT id FROM studies_response")]
    percentiles = statistics.quantiles(waits, n=100)
    return {
        "trials_per_s": round(len(waits) / SECONDS),
        "errors": len(errors),
        "first_error": next(iter(errors), None),
        "median_ms": round(1000 * percentiles[49], 1),
        "p99_ms": round(1000 * percentiles[98], 1),
        "worst_ms": round(1000 * max(waits)),
        "arrival_median_ms": round(1000 * statistics.median(arrivals)),
        "arrival_worst_ms": round(1000 * max(arrivals)),
        "lost": len(acknowledged - set(stored)),
        "duplicated": len(stored) - len(set(stored)),
        "web_mb_by_minute": [sizes["web"] for sizes in memory],
        "workers_mb_by_minute": [sizes["workers"] for sizes in memory],
    }


def main(set_up="embedded"):
    with tempfile.TemporaryDirectory() as folder, open_folder() as disk:
        draw_alphabet(images := Path(folder, "glyphs"), letters=100, drawings=20, seed=0)
        with Embedded(folder, disk) if set_up == "embedded" else Roomy(folder, disk, ["web"], ["trainer"]) as lab:
            slug = lab.open_study(images, DESIGN)["link"].split("/")[-2]
            figures = uvloop.run(endure(lab, slug))
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
