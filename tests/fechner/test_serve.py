import contextlib
import os
import signal
import stat
import threading

import httpx
import pytest

from tests.support.installation import Installation, descendants, is_running
from tests.support.programs import eventually
from tests.support.remote import RemotePerson


@pytest.fixture
def lab(tmp_path):
    with Installation(tmp_path) as installation:
        yield installation.serve()


def worker_of(lab):
    return next(
        (pid for pid, command in descendants(lab.process.pid).items() if "worker" in command and is_running(pid)), None
    )


def test_first_start_an_erasure_without_traces_and_a_clean_stop(lab):
    assert len(lab.printed("Password")) >= 16
    assert stat.S_IMODE((lab.home / "secret-key").stat().st_mode) == 0o600
    link = lab.printed("Demo study")
    with httpx.Client(base_url=lab.url, trust_env=False) as client:
        assert client.get(link).status_code == 200
        assert "DEBUG" not in client.get("/nothing").text
        assert client.get("/static/%2e%2e/manage.py").status_code == 404

    def has_traces():
        return any(b"zz-leaves" in file.read_bytes() for file in lab.home.glob("fechner.sqlite3*"))

    leaver = RemotePerson(f"{link}?PROLIFIC_PID=zz-leaves")
    assert has_traces()
    leaver.post("leave", {"reason": "withdrawn"})
    eventually(lambda: not has_traces())
    assert "FECHNER_PORT" in lab.run("serve").stderr

    os.kill(first := worker_of(lab), signal.SIGKILL)
    second = eventually(lambda: (pid := worker_of(lab)) != first and pid)
    lab.process.send_signal(signal.SIGINT)
    assert lab.process.wait(20) == 0 and not is_running(second)

    lab.serve()
    assert lab.log.read_text().count("Password:") == 1 and lab.printed("Demo study") == link


def test_failure_3_a_killed_server_loses_and_doubles_nothing(lab):
    people = [RemotePerson(lab.printed("Demo study")) for _ in range(20)]
    for person in people:
        person.post("answers", person.answers())
        person.step = person.post("next", {})
    outboxes = {person: person.answers() for person in people}
    acknowledged = []

    def send_all(person):
        with contextlib.suppress(httpx.TransportError):
            while outboxes[person]:
                acknowledged.extend(person.post("answers", outboxes[person][:1])["stored"])
                outboxes[person].pop(0)
                if len(acknowledged) >= 200 and lab.process is victim:
                    victim.kill()

    victim, worker = lab.process, worker_of(lab)
    threads = [threading.Thread(target=send_all, args=[person]) for person in people]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert victim.wait() == -signal.SIGKILL and any(outboxes.values())
    assert set(acknowledged) <= {pk for (pk,) in lab.query("SELECT id FROM studies_response")}
    eventually(lambda: not is_running(worker))

    lab.serve()
    for person in people:
        send_all(person)
        assert person.post("next", {})["status"] == "complete"
    assert lab.query("SELECT count(*) FROM studies_response") == [(len(acknowledged) + 4 * 20,)] == [(31 * 20,)]
