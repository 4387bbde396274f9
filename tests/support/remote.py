"""A participant over plain HTTP."""

import random
import secrets
from urllib.parse import parse_qsl

import httpx

DEVICE = {"kind": "desktop", "screen_width": 1920, "screen_height": 1080}


class RemotePerson:
    def __init__(self, link):
        link, _, query = link.partition("?")
        (site, _, slug), given = link.rstrip("/").rpartition("/s/"), dict(parse_qsl(query))
        self.client = httpx.Client(base_url=f"{site}/api/participant/", trust_env=False, verify=False, timeout=30)
        arrival = {
            "study": slug,
            "participant": given.pop("PROLIFIC_PID", secrets.token_hex(12)),
            "device": DEVICE,
        } | given
        self.step = self.post("enter", arrival | {"consent": self.post("enter", arrival)["version"]})
        self.client.headers["authorization"] = f"Bearer {self.step['token']}"
        self.rng = random.Random(0)

    def post(self, route, body):
        return self.client.post(route, json=body).raise_for_status().json()

    def answers(self):
        return [
            {
                "trial": trial["id"],
                "response": self.rng.choice(trial["options"])["value"],
                "rt_ms": self.rng.uniform(600, 1500),
            }
            for trial in self.step["trials"]
        ]

    def finish(self):
        while self.step["step"] != "end":
            self.post("answers", self.answers())
            self.step = self.post("next", {})
        return self.step
