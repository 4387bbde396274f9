"""Filling a study's quota from the command line, with people or with simulated participants."""

import time
from collections import Counter
from contextlib import ExitStack
from urllib.request import ProxyHandler, build_opener

from django.conf import settings
from django.urls import reverse

from experiments.studies.adaptive.steering import steer_changed
from experiments.studies.models import Session, Study
from experiments.studies.simulation import simulate
from experiments.studies.standing import standing_of
from fechner.first_start import announce_dashboard
from fechner.web_server import listen, serving
from training.engine.progress_bars import ProgressBars
from training.runs import workers

POLL_S = 1
LINKS_STOP = "The study's links have stopped with this command. Run `serve`, so that latecomers can finish or withdraw."


def rehearse(study: Study, people: int, bars: ProgressBars) -> None:
    simulate(study, people, bars.show)
    study.refresh_from_db()
    standing = standing_of(study)
    bars.say(
        f"Simulated participants who finished and were included: {standing.included:,}. "
        f"They filled {standing.filled:,} of the quota's {standing.needed:,} trials."
    )
    others = Counter(
        session.get_status_display().lower() if not session.flags else f"failed {session.flags[0]['rule']}"
        for session in study.sessions.filter(included=False, consented_at__isnull=False)
    )
    if others:
        bars.say("The others: " + "; ".join(f"{outcome}: {count:,}" for outcome, count in others.most_common()) + ".")
    if standing.given_up:
        bars.say(f"{standing.given_up:,} trials got no usable answer from three people, and were given up.")
    if standing.stopped:
        bars.say(f"The study stopped itself. {standing.stopped}")
    if standing.people_needed:
        bars.say(f"The quota needs at least {standing.people_needed:,} more included participants.")


def collect(study: Study, servers: ExitStack, bars: ProgressBars) -> None:
    """Wait for the quota. A server that is started here stays up until `servers` closes."""
    standing = standing_of(study)
    if standing.has_enough and not standing.sessions.get(Session.Status.ACTIVE):
        return
    if not _is_served(study):
        servers.callback(bars.say, LINKS_STOP)
        servers.enter_context(serving(servers.enter_context(listen())))
        announce_dashboard(bars.say)
    for older in Study.objects.filter(project=study.project, name=study.name, simulated=False, pk__lt=study.pk):
        bars.say(f"Note: an earlier study of this name has another design or other stimuli. It stays at {older.link}")
    bars.say(f"Study link:  {study.link}")
    bars.say(f"Completion code: {study.codes['complete']}")
    bars.say(f"Waiting for at least {standing.people_needed:,} more participants. Ctrl-C stops; nothing is lost.")
    while not standing.has_enough or standing.sessions.get(Session.Status.ACTIVE):
        bars.show("Usable trials", standing.filled, standing.needed)
        time.sleep(POLL_S)
        if not workers.exporting().exists():
            steer_changed()
        study.refresh_from_db()
        standing = standing_of(study)
    if standing.stopped:
        bars.say(f"The study stopped itself. {standing.stopped}")
    bars.show("Usable trials", standing.filled, standing.filled)


def _is_served(study: Study) -> bool:
    try:
        with build_opener(ProxyHandler({})).open(
            settings.LOCAL_URL + reverse("take-part", args=[study.slug]), timeout=10
        ):
            return True
    except OSError:
        return False
