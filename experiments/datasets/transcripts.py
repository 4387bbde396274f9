"""Scoring typed text, and finding what several people agree on."""

import unicodedata
from collections import Counter

from rapidfuzz.distance import Levenshtein

MAX_CANDIDATES = 50


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def text_score(expected: str, response: str) -> float | None:
    """One less the character error rate, and at least 0."""
    if not (truth := plain(expected)):
        return None
    return max(0.0, 1 - Levenshtein.distance(truth, plain(response)) / len(truth))


def consensus(readings: Counter[str]) -> tuple[str, float]:
    """The reading that is most like all the others, and its mean likeness to them, itself included."""

    def likeness(candidate: str) -> float:
        total = sum(count * Levenshtein.normalized_similarity(candidate, other) for other, count in readings.items())
        return total / readings.total()

    best = max(sorted(reading for reading, _ in readings.most_common(MAX_CANDIDATES)), key=likeness)
    return best, round(likeness(best), 4)
