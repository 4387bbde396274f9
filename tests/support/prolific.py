"""A local stand-in for Prolific's API, built from its documented behaviour. It counts every cent that it pays."""

import json
import re
import secrets
import threading
import time
from collections import defaultdict
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

TOKEN = "a-token-of-the-fake"
WORKSPACE = "workspace1"
REQUIRED = {
    *("name", "description", "external_study_url", "prolific_id_option", "total_available_places"),
    *("estimated_completion_time", "reward", "completion_codes"),
}
TRANSITIONS = {("UNPUBLISHED", "PUBLISH"): "ACTIVE", ("ACTIVE", "PAUSE"): "PAUSED", ("PAUSED", "START"): "ACTIVE"}
KEY = rsa.generate_private_key(65537, 2048)


class Refusal(Exception):
    pass


def with_fee(cents):
    return round(cents * 4 / 3)


class FakeProlific:
    def __init__(self, page_size=2):
        self.studies, self.submissions, self.prepared, self.calls = {}, {}, {}, []
        self.bonuses = defaultdict(list)
        self.spent, self.page_size, self.approves_at_once = 0, page_size, True
        self._faults = []
        fake = self

        class Handler(BaseHTTPRequestHandler):
            def handle_call(self):
                fake._handle(self)

            do_GET = do_POST = do_PATCH = handle_call

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def fail(self, path, *ways):
        """The next calls that end in `path`. A status replaces the work; "late", "dropped" and 502 after it."""
        self._faults += [(path, way) for way in ways]

    def count(self, path):
        return sum(call.endswith(path) for call in self.calls)

    @property
    def study(self):
        return list(self.studies.values())[-1]

    def start(self, participant, status="ACTIVE"):
        submission = {"id": secrets.token_hex(12), "participant_id": participant, "status": status}
        self.submissions[submission["id"]] = submission
        return submission

    def link_for(self, participant, study_link=None, key=KEY, **changes):
        """As Prolific opens it, with a signature if there is a `study_link` or the study asks for one."""
        link = study_link or self.study["external_study_url"].replace("{{%PROLIFIC_PID%}}", participant)
        if not (study_link or self.study.get("is_external_study_url_secure")):
            return link
        claims = {"iss": "https://www.prolific.com", "iat": time.time() - 1, "exp": time.time() + 120, "aud": link}
        claims |= {"sub": "submission", "prolific": {"PROLIFIC_PID": participant, "workspace_id": WORKSPACE}} | changes
        return f"{link}&prolific_token={jwt.encode(claims, jwt.Key.load(key, 'RS256'), 'RS256', {'kid': 'one'})}"

    def _handle(self, request):
        address = urlsplit(request.path)
        path = address.path.removeprefix("/api/v1/")
        body = json.loads(request.rfile.read(int(request.headers.get("content-length", 0))) or "{}")
        self.calls.append(path)
        fault = next((fault for fault in self._faults if path.endswith(fault[0])), (None, None))
        way = fault[1]
        if fault[0]:
            self._faults.remove(fault)
        try:
            if way in (400, 429, 500):
                raise Refusal(way, "As the test asked.")
            if "jwks" not in path and request.headers["authorization"] != f"Token {TOKEN}":
                raise Refusal(401, "Invalid token.")
            status, reply = self._answer(f"{request.command} {path}", body, dict(parse_qsl(address.query)))
        except Refusal as refusal:
            status, reply = refusal.args[0], {"error": {"status": refusal.args[0], "detail": refusal.args[1]}}
        if way in ("late", "dropped"):
            time.sleep(0.6 * (way == "late"))
            return
        request.send_response(502 if way == 502 else status)
        request.end_headers()
        request.wfile.write(json.dumps(reply).encode())

    def _answer(self, call, body, query):
        if call == "GET /.well-known/study/jwks.json":
            return 200, {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), True) | {"kid": "one"}]}
        if call == "GET users/me/":
            return 200, {"id": "researcher"}
        if call == "POST study-cost-calculator/":
            return 200, {"total_cost": with_fee(body["reward"] * body["total_available_places"])}
        if call == "POST studies/":
            codes = [code["code"] for code in body.get("completion_codes", ())]
            if REQUIRED - body.keys() or len(set(codes)) < len(codes) or type(body["reward"]) is not int:
                raise Refusal(400, {"study": "Invalid."})
            study = body | {"id": secrets.token_hex(12), "status": "UNPUBLISHED"}
            return 201, self.studies.setdefault(study["id"], study)
        if match := re.fullmatch(r"(GET|PATCH|POST) studies/(\w+)/(?:transition/)?", call):
            return 200, self._study(match[1], self.studies[match[2]], body)
        if call == "GET submissions/":
            page, rows = int(query["page"]), list(self.submissions.values())
            if page > 1 and (page - 1) * self.page_size >= len(rows):
                raise Refusal(404, "Invalid page.")
            link = "https://elsewhere.invalid/" if page * self.page_size <= len(rows) else None
            return 200, {
                "results": rows[(page - 1) * self.page_size :][: self.page_size],
                "_links": {"next": {"href": link}},
            }
        if call == "POST submissions/bulk-approve/":
            for submission in map(self.submissions.get, body["submission_ids"]):
                if submission["status"] == "AWAITING REVIEW" and self.approves_at_once:
                    submission["status"] = "APPROVED"
            return 200, "Accepted."
        if call == "POST submissions/bonus-payments/":
            lines = [line.split(",") for line in body["csv_bonuses"].splitlines()]
            if any(who not in self.submissions for who, _ in lines):
                raise Refusal(400, "Not in this study.")
            cents = self.prepared[name := secrets.token_hex(12)] = [
                (who, int(100 * Decimal(sum))) for who, sum in lines
            ]
            amount = sum(each for _, each in cents)
            return 201, {"id": name, "amount": amount, "total_amount": sum(with_fee(each) for _, each in cents)}
        if match := re.fullmatch(r"POST bulk-bonus-payments/(\w+)/pay/", call):
            for who, cents in self.prepared[match[1]]:
                self.bonuses[who].append(cents)
                self.spent += with_fee(cents)
            return 202, "Accepted."
        if match := re.fullmatch(r"GET submissions/(\w+)/", call):
            return 200, {"id": match[1], "bonus_payments": self.bonuses.get(match[1], [])}
        raise Refusal(404, "Not found.")

    def _study(self, method, study, body):
        before = with_fee(study["reward"] * study["total_available_places"]) * (study["status"] != "UNPUBLISHED")
        if method == "PATCH":
            if body["total_available_places"] < study["total_available_places"]:
                raise Refusal(400, "Places can only rise.")
            study |= body
        elif method == "POST":
            if (study["status"], body["action"]) not in TRANSITIONS:
                raise Refusal(400, "Not in this state.")
            study["status"] = TRANSITIONS[study["status"], body["action"]]
        self.spent += (
            with_fee(study["reward"] * study["total_available_places"]) * (study["status"] != "UNPUBLISHED") - before
        )
        return study
