"""Every command, importer, evaluation, page and API call, on an input of the usual size and on ten times that.

Also how long `serve` takes to start, and how long a participant waits for the first trial on a slow link.
"""

import csv
import json
import random
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow
from playwright.sync_api import sync_playwright
from pyarrow import parquet

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.benchmarks.export import make_photos
from tests.support.deployments import Embedded
from tests.support.programs import launch_chromium
from tests.support.visitor import Visitor

SIZES = {"usual": 300, "tenfold": 3000}
TRIALS_PER_IMAGE = 20
SLOW_LINK = {"offline": False, "latency": 40, "downloadThroughput": 5e6 / 8, "uploadThroughput": 1e6 / 8}
STUDY = 'name = "{name}"\n[stimuli]\nimages = "images.zip"\n[study]\ntask = "{task}"\n{more}\n'
TRAIN = """
[train]
models = ["test_resnet"]
pretrained = false
image_size = 64
mode = "head"
seeds = 1
arms = ["control"]
"""
EVALUATIONS = {
    "triplets": 'dataset = "things/dataset"',
    "rsa": 'rdm = "rdm.npy"\norder = "items.txt"',
    "neural": 'recordings = "sites.npy"\norder = "items.txt"',
    "few-shot": "shots = [1, 5]",
    "anomaly": "",
    "geometry": "",
    "participant": "",
    "corruptions": 'corruptions = ["fog", "contrast"]\nseverities = [3]',
}
PAGES = """
. studies/ studies/new/ sessions/ datasets/ datasets/import/ sweeps/ projects/ projects/1/ account/ accounts/ login/
drafts/1/ drafts/1/design/ {study}/ {study}/images/ {study}/quality/ {study}/recruit/ {study}/pay/ {study}/data/
sessions/2/ {dataset}/ sweeps/1/ sweeps/compare/?sweep=1 {run}/ sweeps/1/files/report.html
"""
CALLS = """
projects studies drafts/1 {study} {study}/sessions datasets {dataset} sweeps sweeps/1 sweeps/1/events sweeps/1/runs
{run} sweeps/1/files/results.csv {run}/files/weights.zip {dataset}/files/labels.csv
"""
seconds = defaultdict(dict)


def write_inputs(folder, count):
    make_photos(folder / "photos", count)
    for at, path in enumerate(sorted((folder / "photos").rglob("*.jpg"))):  # ten classes
        (home := folder / "images" / f"c{at % 10}").mkdir(parents=True, exist_ok=True)
        path.rename(home / path.name)
    names = sorted(path.relative_to(folder / "images").as_posix() for path in (folder / "images").rglob("*.jpg"))
    shutil.make_archive(folder / "images", "zip", folder / "images")
    rng, numbers = random.Random(0), np.random.default_rng(0)
    shown = [rng.choice(names) for _ in range(TRIALS_PER_IMAGE * count)]
    rows = [
        {
            "participant": f"p{at // 100}",
            "image": name,
            "response": rng.choice([name[:2], "c0"]),
            "rt_ms": rng.randint(400, 2000),
        }
        for at, name in enumerate(shown)
    ]
    with (folder / "trials.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "trials.parquet")
    sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
    for row in [rows[0].keys(), *(row.values() for row in rows)]:
        sheet.append(list(row))
    book.save(folder / "trials.xlsx")
    (folder / "jspsych").mkdir()
    for start in range(0, len(rows), 100):
        trials = [
            {"trial_type": "image-button-response", "trial_index": at, "time_elapsed": 1000 * at}
            | {"stimulus": row["image"], "response": row["response"], "rt": row["rt_ms"]}
            for at, row in enumerate(rows[start : start + 100])
        ]
        (folder / f"jspsych/{start}.json").write_text(json.dumps(trials))
    with (folder / "mturk.csv").open("w", newline="") as file:
        header = ["HITId", "AssignmentId", "WorkerId", "AssignmentStatus", "Input.image_url", "Answer.response"]
        batch = ([at, at, row["participant"], "Approved", row["image"], row["response"]] for at, row in enumerate(rows))
        csv.writer(file).writerows([header, *batch])
    pairs = (f"{a[1]},{b[1]},{a},{b},{rng.randint(400, 2000)}\n" for a, b in zip(shown, shown[::-1], strict=True))
    (folder / "omniglot.csv").write_text("".join(pairs))
    (folder / "things.txt").write_text("".join("{} {} {}\n".format(*rng.sample(range(count), 3)) for _ in rows))
    (folder / "items.txt").write_text("\n".join(names))
    np.save(folder / "votes.npy", numbers.multinomial(TRIALS_PER_IMAGE, [0.1] * 10, count))
    np.save(folder / "rdm.npy", 1 - np.corrcoef(sites := numbers.normal(size=(count, 100))))
    np.save(folder / "sites.npy", sites)


def first_trial_s(link):
    """All that a newcomer waits for, with an empty cache, until a picture is on the screen. They read nothing."""
    with sync_playwright() as playwright:
        page = launch_chromium(playwright).new_page()
        page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", SLOW_LINK)
        began = time.perf_counter()
        assert Visitor(page).begin(link).next_trial()
        return time.perf_counter() - began


def measure(size, folder):
    def timed(name, act):
        began = time.perf_counter()
        result = act()
        seconds[name][size] = time.perf_counter() - began
        return result

    def command(name, *arguments, **variables):
        done = timed(name, lambda: lab.run(*arguments, **variables))
        assert done.returncode == 0, (name, done.stdout, done.stderr)

    def experiment(name, text, *arguments):
        (folder / "experiment.toml").write_text(text)
        command(name, "run_experiment", "experiment.toml", *arguments)

    write_inputs(folder, count := SIZES[size])
    lab, people = Embedded(folder, folder), TRIALS_PER_IMAGE * count // 100
    command("--help", "--help")
    command("run_experiment --help", "run_experiment", "--help")
    timed("serve, first start", lab.start)
    lab.services["serve"].stop()
    command("import_data: images alone", "import_data", "--images", "images.zip", "--out", "out")
    for name, arguments in {
        "CSV": "trials.csv --task naming",
        "Parquet": "trials.parquet --task naming",
        "xlsx": "trials.xlsx --task naming",
        "jsPsych": "jspsych --task naming",
        "Mechanical Turk": "mturk.csv --task naming --column image=Input.image_url --column response=Answer.response",
        "votes": "votes.npy --task naming --format votes --items items.txt --index-base 0",
        "Psych-Omniglot": "omniglot.csv --task 2afc --format psych-omniglot",
        "things": "things.txt --task triplet --format things --items items.txt --index-base 0",
    }.items():
        command(f"import_data: {name}", "import_data", *arguments.split(), "--images", "images.zip", "--out", name)
    for form, source in {
        "zip": "CSV",
        "spreadsheet": "CSV",
        "things": "things",
        "psych-omniglot": "Psych-Omniglot",
    }.items():
        ending = "csv" if form == "spreadsheet" else "zip"
        command(f"convert_dataset: {form}", "convert_dataset", f"{source}/dataset", form, f"as-{form}.{ending}")
    command("import_data: another Fechner's", "import_data", "as-zip.zip", "--out", "out")

    imported = f'name = "trained"\ndataset = "CSV/dataset"\n{TRAIN}'
    experiment("run_experiment: train a head", imported)
    command(
        "export_brainscore",
        "export_brainscore",
        "results/trained/models/source/test_resnet/control/seed-0",
        "plugin.zip",
    )
    sections = "".join(f'[[evaluate]]\nkind = "{kind}"\n{keys}\n' for kind, keys in EVALUATIONS.items())
    experiment("run_experiment: eight evaluations", imported + sections)
    events = [json.loads(data) for (data,) in lab.query("SELECT data FROM runs_event WHERE sweep_id = 2 ORDER BY id")]
    ends = [event for event in events if event["type"] in ("planned", "evaluated")]
    for before, event in pairwise(ends):
        spent = seconds[f"evaluate: {event['kind']}"]
        spent[size] = spent.get(size, 0) + event["at"] - before["at"]
    quota = f"judgments_per_stimulus = {2 * TRIALS_PER_IMAGE}"
    experiment(
        "run_experiment: simulate 2AFC", STUDY.format(name="even", task="2afc", more=quota), "--simulate", people
    )
    adaptive = STUDY.format(name="adaptive", task="triplet", more=f'{quota}\nsampling = "adaptive"\nstart_from = ""')
    experiment("run_experiment: simulate adaptive triplets", adaptive, "--simulate", people)

    timed("serve, later start", lab.start)
    lab.services["serve"].stop()
    with lab:
        design = STUDY.format(name="live", task="2afc", more=quota)
        study = timed("API: upload, until the study is open", lambda: lab.open_study(folder / "images", design))
        seconds["first trial at 5 Mbit/s"][size] = statistics.median(first_trial_s(study["link"]) for _ in range(3))
        lab.api("sessions/1/verdict", json={"include": False, "reason": "so that there is something to export"})
        dataset = timed("API: export, until it is frozen", lambda: lab.export(2))
        timed(
            "API: download a dataset",
            lambda: lab.client.get(f"/api/v1/datasets/{dataset['id']}/files/zip").raise_for_status(),
        )
        timed(
            "API: launch a sweep",
            lambda: lab.api("sweeps", json={"dataset": dataset["id"], "train": {"models": ["none"]}}),
        )
        lab.api("sweeps/3/cancel", json={})
        lab.ended("sweeps/3")
        lab.client.cookies, names = lab.cookies, {"study": "studies/2", "dataset": f"datasets/{dataset['id']}"}
        for kind, start, listed in (("page", "/dashboard/", PAGES), ("API call", "/api/v1/", CALLS)):
            paths = listed.format(run="sweeps/1/runs/source/test_resnet/control/0", **names).split()
            replies = {path: lab.client.get(start + path.removeprefix("."), follow_redirects=True) for path in paths}
            times = {path: reply.raise_for_status().elapsed.total_seconds() for path, reply in replies.items()}
            seconds[f"{kind}: the median of {len(paths)}, on a first visit"][size] = statistics.median(times.values())
            seconds[f"{kind}: the slowest"][size] = max(times.values())
            print(size, "slowest", kind, re.sub(r"\d+", "N", max(times, key=times.get)), flush=True)
        command("doctor", "doctor")
        command("backup", "backup", "backup")
    command("restore", "restore", "backup", FECHNER_HOME=str(folder / "restored"))


def main(*sizes):
    for size in sizes or SIZES:
        with tempfile.TemporaryDirectory() as folder:
            measure(size, Path(folder))
    for name, by_size in seconds.items():
        print(f"| {name} | " + " | ".join(f"{value:.{2 if value < 1 else 1}f}" for value in by_size.values()) + " |")
    print(json.dumps({name: {size: round(s, 3) for size, s in by_size.items()} for name, by_size in seconds.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
