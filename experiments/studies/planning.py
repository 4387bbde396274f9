"""Planning the trials that fill a study's quota, and arranging one person's share. No database."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import count, islice

from experiments.studies.balance import interleaved, shuffled, spread
from experiments.studies.catalogue import Catalogue
from experiments.studies.tasks.base import Task
from experiments.studies.trials import Trial

PRACTICE_BANK_SIZE = 300

Level = tuple[str, float]


def plan_pool(
    task: Task, catalogue: Catalogue, listed: Sequence[Trial], rng: random.Random, seed: int = 0
) -> Iterator[Trial]:
    """One round for each judgment that a stimulus needs."""
    levels: list[Level] = [
        (perturbation.kind, level) for perturbation in task.perturbations for level in perturbation.levels
    ]
    seen: Counter[tuple[int, Level]] = Counter()
    first_round: list[Trial] = []
    for number in range(task.judgments_per_stimulus):
        if listed:
            trials = interleaved(listed, lambda trial: (task.kind_of(trial), trial.perturbation, trial.level), rng)
        elif first_round and task.replays_first_round(number):
            trials = [task.repeat(trial, rng) for trial in first_round]
        else:
            trials = task.plan_round(catalogue, rng)
            first_round = first_round or trials
        if levels and task.sampling != "staircase":
            trials = _perturbed(task, trials, levels, seen, rng)
        if task.sampling != "even":
            trials = [t._replace(sampling=mark) for t, mark in zip(trials, task.first_marks(trials, seed), strict=True)]
        yield from trials


def _perturbed(
    task: Task, trials: list[Trial], levels: list[Level], seen: Counter[tuple[int, Level]], rng: random.Random
) -> list[Trial]:
    """Each trial gets the level that its images have had least, and each kind of trial gets all levels alike."""
    of_kind = Counter(map(task.kind_of, trials))
    cells: dict[tuple[str, Level], list[Trial]] = defaultdict(list)
    for trial in trials:
        kind, judged, level = task.kind_of(trial), trial.judged, (trial.perturbation, trial.level)
        if not trial.perturbation:
            # Two images may want different levels, so their trial cannot always serve both.
            room = math.inf if len(judged) == 1 else of_kind[kind] / len(levels)
            offers = [
                (sum(seen[image, offer] for image in judged), len(cells[kind, offer]), rng.random(), offer)
                for offer in levels
                if len(cells[kind, offer]) < room
            ]
            level = min(offers)[-1]
        seen.update((image, level) for image in judged)
        cells[kind, level].append(trial._replace(perturbation=level[0], level=level[1]))
    return spread([spread([cell for (of, _), cell in cells.items() if of == kind], rng) for kind in of_kind], rng)


def plan_practice(task: Task, catalogue: Catalogue, listed: Sequence[Trial], rng: random.Random) -> list[Trial]:
    """Unperturbed trials, from which each session draws its practice."""
    trials = shuffled(listed, rng) if listed else task.plan_round(catalogue, rng)
    return [trial._replace(perturbation="", level=0) for trial in trials[:PRACTICE_BANK_SIZE]]


def prefer_distinct(task: Task, offered: Sequence[Trial], wanted: int, asked: Sequence[Trial] = ()) -> list[Trial]:
    """The first `wanted` trials, passing over questions that this person already has while there are others."""
    seen: set[Hashable] = {task.question(trial) for trial in asked}
    fresh: list[Trial] = []
    again: list[Trial] = []
    for trial in offered:
        if len(fresh) == wanted:
            break
        question = task.question(trial)
        (again if question in seen else fresh).append(trial)
        seen.add(question)
    return (fresh + again)[:wanted]


def arrange(
    task: Task, scored: Sequence[Trial], practice_bank: Sequence[Trial], catalogue: Catalogue, rng: random.Random
) -> list[Trial]:
    """Every attempt's practice, then the scored trials in random order with catch trials and repeats among them."""
    practice = _practice(task, scored, practice_bank, catalogue, rng)
    order = shuffled(scored, rng)
    size, half = len(order), len(order) // 2
    # (place in the order, trial, and for a repeat its original's place)
    placed: list[tuple[float, Trial, int | None]] = [(place, trial, None) for place, trial in enumerate(order)]
    first_catch = rng.randrange(1000)
    for slot, number in enumerate(shuffled(range(task.catch_count), rng)):
        catch = task.catch(first_catch + number, catalogue, rng)._replace(role="catch")
        placed.append(((slot + rng.random()) * size / task.catch_count, catch, None))
    # Adaptive triplets are near ties, which careful people rightly answer either way.
    repeatable = [at for at in range(half) if order[at].expected or order[at].sampling != "adaptive"]
    for original in rng.sample(repeatable, min(task.repeat_count, len(repeatable))):
        repeat = task.repeat(order[original], rng)._replace(role="repeat")
        placed.append((rng.uniform(min(original + half, size - 1), size), repeat, original))

    placed.sort(key=lambda entry: entry[0])
    index_of = {place: len(practice) + at for at, (place, trial, _) in enumerate(placed) if trial.role == "scored"}
    return practice + [
        trial if original is None else trial._replace(origin=index_of[original]) for _, trial, original in placed
    ]


def _practice(
    task: Task, scored: Sequence[Trial], bank: Sequence[Trial], catalogue: Catalogue, rng: random.Random
) -> list[Trial]:
    """Practice shows its answers, so it must not ask what a scored trial will."""
    spoilers = {task.question(trial) for trial in scored if trial.expected}
    start = rng.randrange(len(bank))
    ordinary = (trial for trial in [*bank[start:], *bank[:start]] if task.question(trial) not in spoilers)
    easy = (task.catch(number, catalogue, rng) for number in count())

    def draws() -> Iterator[Trial]:
        for trial in ordinary:
            yield trial
            if not trial.expected:  # the pass mark needs trials with a right answer
                yield next(easy)
        yield from easy

    supply = draws()
    return [
        trial._replace(role="practice", origin=attempt)
        for attempt in range(task.practice_attempts if task.practice_pass else 1)
        for trial in shuffled(islice(supply, task.practice_trials), rng)
    ]
