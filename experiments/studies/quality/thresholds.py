"""Whom each rule would remove, or let back in, at other thresholds."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

from experiments.studies.quality import Quality
from experiments.studies.quality.base import Performance, Rule

Rungs = tuple[int, ...]
"""For each ladder, the place of the mildest threshold that flags a session."""


def _ladders(quality: Quality) -> Iterator[tuple[str, Rule, str, list[float]]]:
    for name, rule in quality:
        for key, usual in rule.ladders.items():
            yield name, rule, key, sorted({*usual, rule.threshold(key)}, reverse=usual[0] > usual[-1])


def first_rungs(quality: Quality, performance: Performance) -> Rungs:
    return tuple(
        bisect_left(values, True, key=lambda value: bool(rule.with_threshold(key, value).check(performance)))
        for _, rule, key, values in _ladders(quality)
    )


def previews(quality: Quality, sessions: Sequence[tuple[Any, Rungs]]) -> list[dict[str, Any]]:
    """Sessions that a researcher has ruled on stay as they are."""
    by_rules = [(session, rungs) for session, rungs in sessions if session.overruled is None]
    found = []
    for at, (name, rule, key, values) in enumerate(_ladders(quality)):
        included = [(session.pk, rungs[at]) for session, rungs in by_rules if session.included]
        excluded_by_it_alone = [
            (session.pk, rungs[at])
            for session, rungs in by_rules
            if [flag["rule"] for flag in session.flags if flag["excludes"]] == [name]
        ]
        steps = [
            {
                "value": value,
                "is_current": value == rule.threshold(key),
                "removes": [pk for pk, first in included if first <= place],
                "restores": [pk for pk, first in excluded_by_it_alone if first > place],
            }
            for place, value in enumerate(values)
        ]
        found.append({"rule": name, "key": key, "action": rule.action, "steps": steps})
    return found
