"""How fast `serve`, with its defaults, stores trials: 500 participants, one trial per request, flat out.

Also: the same with a million trials stored, a kill -9 under load, and 500 arrivals in ten seconds on
50,000 stimuli. The load comes from this process, over loopback.
"""

import asyncio
import json
import os
import random
import secrets
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import uvloop

sys.path.insert(0, str(Path(__file__).parents[2]))
from experiments.studies.glyphs import draw_alphabet
from tests.support.installation import Installation, descendants
from tests.support.remote import DEVICE

PEOPLE = 500
SECONDS = 8
ROUNDS = 3
EVIDENCE = {
    "hidden": False, "focused": True, "exposure_ms": 812.4, "exposure_frames": 49, "mask_ms": None,
    "input": "keyboard", "timed_out": False, "anticipations": 0, "onset_source": "presentation", "frame_ms": 16.67,
    "dropped_frames": 0, "fullscreen": False, "untrusted": False, "pixel_ratio": 2, "drawn_px": 280,
    "px_per_mm": None, "first_key_ms": None, "last_key_ms": None, "pastes": 0, "interrupted": False,
}  # fmt: skip
MAKE_STUDY = """
from tests.support.studies import imaginary_stimuli, make_study
print(make_study({images!r}, stimuli=imaginary_stimuli(500, 100), base={design!r}).slug)
"""


class Connection:
    """Just enough HTTP/1.1 that the load costs less than the server does."""

    async def open(self, port, tls=None):
        self.host = "localhost" if tls else "127.0.0.1"
        secure = {"ssl": tls, "server_hostname": self.host} if tls else {}
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", port, **secure)
        self.token = ""
        return self

    async def request(self, method, path, body=b""):
        head = f"{method} {path} HTTP/1.1\r\nhost: {self.host}\r\nauthorization: Bearer {self.token}\r\n"
        self.writer.write(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        head = await self.reader.readuntil(b"\r\n\r\n")
        content = await self.reader.readexactly(int(head.lower().split(b"content-length:")[1].split(b"\r")[0]))
        assert head.startswith(b"HTTP/1.1 200"), head + content
        return content

    async def post(self, route, body):
        return json.loads(await self.request("POST", f"/api/participant/{route}", json.dumps(body).encode()))


async def arrive(port, slug, tls=None):
    person = await Connection().open(port, tls)
    await person.request("GET", f"/s/{slug}/")
    arrival = {"study": slug, "participant": secrets.token_hex(12), "device": DEVICE}
    step = await person.post("enter", arrival | {"consent": (await person.post("enter", arrival))["version"]})
    person.token, person.step = step["token"], step
    return person


async def pass_practice(person):
    await person.post(
        "answers", [{"trial": t["id"], "response": t["answer"], "rt_ms": 900} for t in person.step["trials"]]
    )
    person.to_do = [trial["id"] for trial in (await person.post("next", {}))["trials"]]


async def arrivals(port, slug):
    """Seconds from opening the link to holding the first trials, for each of 500 people."""

    async def timed(delay):
        await asyncio.sleep(delay)
        began = time.perf_counter()
        (await arrive(port, slug)).writer.close()
        return time.perf_counter() - began

    rng = random.Random(0)
    return await asyncio.gather(*(timed(rng.uniform(0, 10)) for _ in range(PEOPLE)))


async def flood(lab, slug, kill=False, seconds=SECONDS):
    people = [await arrive(lab.port, slug) for _ in range(PEOPLE)]
    for person in people:
        await pass_practice(person)
    template = json.dumps([{"trial": 0, "response": "same", "rt_ms": 812.35, "evidence": EVIDENCE}]).encode()
    acknowledged, waits = [], []

    async def answer(person, until, limit=None):
        for trial in person.to_do[:limit]:
            if (sent := time.perf_counter()) > until:
                return
            reply = await person.request("POST", "/api/participant/answers", template.replace(b"0", b"%d" % trial, 1))
            waits.append(time.perf_counter() - sent)
            acknowledged.extend(json.loads(reply)["stored"])
            person.to_do.pop(0)
        assert limit, "a participant ran out of trials"

    async def until_killed(person):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            await answer(person, began + seconds)

    began = time.perf_counter()
    if kill:
        asyncio.get_running_loop().call_later(2 + random.random(), lab.kill)
        await asyncio.gather(*map(until_killed, people))
    else:
        await asyncio.gather(*(answer(person, began + seconds) for person in people))
    result = {
        "trials_per_s": len(waits) / (time.perf_counter() - began),
        "p99_ms": 1000 * statistics.quantiles(waits, n=100)[98],
    }

    span = min(acknowledged), max(acknowledged) + 10_000
    sql = "SELECT id FROM studies_response WHERE id BETWEEN ? AND ? AND rt_ms = 812.35"
    result["lost"] = len(set(acknowledged) - {pk for (pk,) in lab.query(sql, *span)})
    if kill:  # everybody sends again the trial that was in flight, as a browser would
        lab.serve()
        for person in people:
            token = person.token
            (await person.open(lab.port)).token = token
        await asyncio.gather(*(answer(person, float("inf"), limit=1) for person in people))
    result["duplicated"] = len(lab.query(sql, *span)) - len(set(acknowledged)) + result["lost"]
    for person in people:
        person.writer.close()
    return result


async def pictures_per_s(port, slug):
    """100 people fetch 100 pictures each, most of which have not been drawn before."""

    async def fetch(person):
        for number in range(100):
            await person.request("GET", f"/api/participant/pictures/{person.step['pictures']}/{number}")

    people = [await arrive(port, slug) for _ in range(100)]
    began = time.perf_counter()
    await asyncio.gather(*map(fetch, people))
    return round(100 * 100 / (time.perf_counter() - began))


def make_study(lab, trials, judgments, images=None, **design):
    design |= {"task": "2afc", "trials_per_participant": trials, "judgments_per_stimulus": judgments}
    done = lab.run("shell", "--no-imports", "-c", MAKE_STUDY.format(images=images, design=design))
    assert done.returncode == 0, done.stderr
    return done.stdout.split()[-1]


def store_a_million(lab):
    """As 5,000 earlier sessions of 200 trials would have left them."""
    rows = ((10_000 * session + index, json.dumps(EVIDENCE)) for session in range(1, 5001) for index in range(200))
    with closing(sqlite3.connect(lab.home / "fechner.sqlite3")) as database, database:
        database.executemany(
            "INSERT INTO studies_response (id, response, rt_ms, received_at, evidence) "
            "VALUES (?, 'same', 700, '2027-01-01 00:00:00', ?)",
            rows,
        )
        database.execute("DELETE FROM sqlite_sequence WHERE name = 'studies_session'")
        database.execute("INSERT INTO sqlite_sequence VALUES ('studies_session', 5000)")


def megabytes(pids):
    sizes = subprocess.check_output(["ps", "-o", "rss=", "-p", ",".join(map(str, pids))], text=True)
    return round(sum(map(int, sizes.split())) / 1024)


def median_of(rounds, key):
    return round(statistics.median(one[key] for one in rounds))


def main():
    with (
        tempfile.TemporaryDirectory() as a,
        tempfile.TemporaryDirectory() as b,
        Installation(a) as fresh,
        Installation(b) as used,
    ):
        slugs = {lab: make_study(lab.serve(), trials=300, judgments=25) for lab in (fresh, used)}
        store_a_million(used)
        os.sync()
        rounds = {fresh: [], used: []}
        for _ in range(ROUNDS):
            for lab in rounds:
                rounds[lab].append(uvloop.run(flood(lab, slugs[lab])))
                print(rounds[lab][-1], flush=True)
        web_mb = megabytes([used.process.pid])
        total_mb = megabytes([used.process.pid, *descendants(used.process.pid)])
        killed = uvloop.run(flood(fresh, slugs[fresh], kill=True))
        starts = uvloop.run(arrivals(used.port, make_study(used, trials=200, judgments=8)))
        draw_alphabet(glyphs := used.folder / "glyphs", letters=100, drawings=20, seed=0)
        levels = [{"kind": "blur", "levels": [1, 3, 5]}, {"kind": "noise", "levels": [0.12, 0.26]}]
        pictured = make_study(used, trials=100, judgments=10, images=str(glyphs), perturbations=levels)
        pictures = uvloop.run(pictures_per_s(used.port, pictured))

    everything = [*rounds[fresh], *rounds[used], killed]
    summary = {
        "trials_per_s": median_of(rounds[fresh], "trials_per_s"),
        "p99_ms": median_of(rounds[fresh], "p99_ms"),
        "lost": sum(one["lost"] for one in everything),
        "duplicated": sum(one["duplicated"] for one in everything),
        "million_trials_per_s": median_of(rounds[used], "trials_per_s"),
        "million_p99_ms": median_of(rounds[used], "p99_ms"),
        "web_mb": web_mb,
        "web_and_worker_mb": total_mb,
        "start_median_ms": round(1000 * statistics.median(starts)),
        "start_max_ms": round(1000 * max(starts)),
        "pictures_per_s": pictures,
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
