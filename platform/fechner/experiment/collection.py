"""Filling a study's quota from the command line, with people or with simulated participants."""

import time
from contextlib import ExitStack
from urllib.request import ProxyHandler, build_opener

from django.conf import settings
from django.urls import reverse

from experiments.studies.models import Session, Study
from experiments.studies.simulation import simulate
from experiments.studies.standing import standing_of
from fechner.first_start import announce_dashboard
from fechner.web_server import listen, serving
from training.engine.progress_bars import ProgressBars

POLL_S = 1


def rehearse(study: Study, people: int, bars: ProgressBars) -> None:
    simulate(study, people, bars.show)
    standing = standing_of(study)
    shortfall = "" if standing.quota_met else f" At least {standing.people_needed:,} more would fill it."
    bars.say(
        f"{standing.included:,} simulated participants finished and were included. "
        f"They filled {standing.filled:,} of the quota's {standing.needed:,} trials.{shortfall}"
    )


def collect(study: Study, servers: ExitStack, bars: ProgressBars) -> None:
    """Wait for the quota. A server that is started here stays up until `servers` closes."""
    standing = standing_of(study)
    if standing.quota_met and not standing.sessions.get(Session.Status.ACTIVE):
        return
    if not _is_served(study):
        servers.enter_context(serving(servers.enter_context(listen())))
        announce_dashboard(bars.say)
    for older in Study.objects.filter(name=study.name, simulated=False, pk__lt=study.pk):
        bars.say(f"Note: an earlier study of this name has another design or other stimuli. It stays at {older.link}")
    bars.say(f"Study link:  {study.link}")
    bars.say(f"Completion code: {study.codes['complete']}")
    bars.say(f"Waiting for at least {standing.people_needed:,} more participants. Ctrl-C stops; nothing is lost.")
    while not standing.quota_met or standing.sessions.get(Session.Status.ACTIVE):
        bars.show("Usable trials", standing.filled, standing.needed)
        time.sleep(POLL_S)
        standing = standing_of(study)
    bars.show("Usable trials", standing.needed, standing.needed)


def _is_served(study: Study) -> bool:
    try:
        with build_opener(ProxyHandler({})).open(
            settings.LOCAL_URL + reverse("take-part", args=[study.slug]), timeout=10
        ):
            return True
    except OSError:
        return False
