"""Setting a session's levels a few trials ahead, on the server, since the browser must not learn what was right."""

from experiments.studies.adaptive.quest import Quest, Threshold
from experiments.studies.models import Playlist
from experiments.studies.performance import Sheet

# Their pictures are fetched together, in a short pause between two trials.
TRIALS_AT_ONE_LEVEL = 4


def decided(sheet: Sheet) -> int:
    """How many trials, from the first, can be shown."""
    waiting = (at for at, trial in enumerate(sheet.trials) if trial.awaits_level and at not in sheet.outcomes)
    return next(waiting, len(sheet.trials))


def _quest(sheet: Sheet) -> Quest:
    task, outcomes = sheet.session.task, sheet.outcomes.values()
    (perturbation,) = task.perturbations
    chance = 1 / len(task.choices(next(trial for trial in sheet.trials if trial.role == "scored")))
    answers = ((outcome.trial.level, outcome.score or 0) for outcome in outcomes if not outcome.excluded)
    return Quest(perturbation.ladder, chance, answers)


def climb(sheet: Sheet) -> None:
    """If all that can be shown has been answered. The caller holds the study's lock."""
    trials, first = sheet.trials, decided(sheet)
    if first == len(trials) or sheet.unanswered([at for at in sheet.main if at < first]):
        return
    kind, level, scored = sheet.session.task.perturbations[0].kind, _quest(sheet).next_level(), 0
    for at in range(first, len(trials)):
        if (trial := trials[at]).role == "repeat":
            trials[at] = trial._replace(perturbation=kind, level=trials[trial.origin or 0].level)
        elif trial.awaits_level and at not in sheet.outcomes:  # a script may answer by guessing ids
            if (scored := scored + 1) > TRIALS_AT_ONE_LEVEL:
                break
            trials[at] = trial._replace(perturbation=kind, level=level)
    Playlist.objects.filter(session=sheet.session).update(trials=trials)


def threshold_of(sheet: Sheet) -> Threshold | None:
    is_measured = sheet.session.task.sampling == "staircase" and any(not o.excluded for o in sheet.outcomes.values())
    return _quest(sheet).threshold() if is_measured else None
