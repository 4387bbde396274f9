"""Participants who keep answering, and who repeat each request until it is answered, as the browser does."""

import random
import threading
from contextlib import suppress

import httpx

from tests.support.remote import DEVICE

DESIGN = """
name = "load"
[study]
task = "2afc"
trials_per_participant = 40
judgments_per_stimulus = 400
practice_trials = 0
catch_trials = 0
repeat_trials = 0
[study.quality]
accuracy = { action = "flag" }
response_bias = { action = "flag" }
automation = { action = "flag" }
fast_guessing = { action = "flag" }
"""


class Load:
    """The first person does not pause, so that there is soon something to export."""

    def __init__(self, lab, study, people, pause_s, seed=0):
        self.lab, self.slug, self.pause_s = lab, study["link"].split("/")[-2], pause_s
        self.acknowledged, self.finished, self.repeats, self.faults, self.tokens = {}, 0, 0, [], []
        self._stopping, self._abandoned = threading.Event(), threading.Event()
        self._threads = [threading.Thread(target=self._take_part, args=[seed, seat]) for seat in range(people)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, kind, *error):
        self._stopping.set()
        try:
            if not kind:
                self.lab.until(lambda: not any(thread.is_alive() for thread in self._threads))
                assert not self.faults
        finally:
            self._abandoned.set()

    def _post(self, client, route, body):
        while not self._abandoned.is_set():
            with suppress(httpx.TransportError):
                reply = client.post(route, json=body)
                if "x-fechner" in reply.headers and reply.status_code < 500:
                    assert reply.is_success, reply.text
                    return reply.json()
            self.repeats += 1
            self._abandoned.wait(0.5)
        raise AssertionError("no answer came")

    def _take_part(self, seed, seat):
        rng, address = random.Random(f"{seed} {seat}"), f"{self.lab.url}/api/participant/"
        try:
            with httpx.Client(base_url=address, trust_env=False, verify=self.lab.trust, timeout=30) as client:
                while not self._stopping.is_set():
                    self._one_session(client, rng, hurries=not (seat or self.finished))
        except Exception as fault:
            self.faults.append(fault)

    def _one_session(self, client, rng, hurries):
        arrival = {"study": self.slug, "participant": f"recruited-{rng.getrandbits(64):x}", "device": DEVICE}
        step = self._post(client, "enter", arrival | {"consent": self._post(client, "enter", arrival)["version"]})
        client.headers["authorization"] = f"Bearer {step['token']}"
        self.tokens += [step["token"], step["pictures"]]
        while step["step"] != "end":
            for trial in step["trials"]:
                if self._stopping.wait(0 if hurries else self.pause_s * rng.uniform(0.5, 1.5)):
                    return
                answer = {"response": rng.choice(trial["options"])["value"], "rt_ms": rng.uniform(600, 1500)}
                assert self._post(client, "answers", [answer | {"trial": trial["id"]}])["stored"] == [trial["id"]]
                self.acknowledged[trial["id"]] = tuple(answer.values())
            step = self._post(client, "next", {})
        self.finished += 1


def stored_answers(lab):
    rows = lab.query("SELECT id, response, rt_ms FROM studies_response")
    assert len({pk for pk, *_ in rows}) == len(rows)
    return {pk: (response, rt_ms) for pk, response, rt_ms in rows}
