"""Many simulated people taking one study, with several at work at a time."""

from collections import Counter, deque
from dataclasses import dataclass
from itertools import count

from experiments.studies.observers import CARELESS_STYLES, Observer
from experiments.studies.performance import Sheet
from experiments.studies.simulation import SimulatedParticipant

AT_ONCE = 10


@dataclass
class Crowd:
    dropped: int = 0
    failed_practice: int = 0
    careful: int = 0
    careful_flagged: int = 0
    careless: int = 0
    careless_caught: int = 0


def run_crowd(study, dropout, careless, rng):
    """Until the study has no place left and nobody is at work."""
    crowd, working, numbers = Crowd(), deque(), count()
    while True:
        while len(working) < AT_ONCE:
            style = rng.choice(CARELESS_STYLES) if rng.random() < careless else "careful"
            person = SimulatedParticipant(study, f"person-{next(numbers)}", Observer.draw(rng, style))
            if not person.arrive():
                break
            working.append(person)
        if not working:
            return crowd
        person = working.popleft()
        person.work(drops_out=rng.random() < dropout)
        session = person.session
        session.reload()
        if session.status != "complete":
            crowd.dropped += session.status == "dropped_out"
            crowd.failed_practice += session.status == "failed_practice"
        elif person.observer.style == "careful":
            crowd.careful += 1
            crowd.careful_flagged += bool(session.flags)
        else:
            crowd.careless += 1
            crowd.careless_caught += not session.included


def usable_judgments(study):
    """By condition and stimulus, counted from the stored answers and not from the pool."""
    return Counter(
        (session.condition, image)
        for session in study.sessions.filter(included=True)
        for outcome in Sheet(session).outcomes.values()
        if outcome.usable
        for image in outcome.trial.judged
    )
