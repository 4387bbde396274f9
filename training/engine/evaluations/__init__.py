"""Ways to measure a model. Each kind is one file, and is listed here. None imports torch."""

from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo

from experiments.datasets.sections import require_known
from training.engine.evaluations.anomaly import Anomaly
from training.engine.evaluations.base import Evaluation
from training.engine.evaluations.corruptions import Corruptions
from training.engine.evaluations.few_shot import FewShot
from training.engine.evaluations.geometry import Geometry
from training.engine.evaluations.neural import Neural
from training.engine.evaluations.participant import Participant
from training.engine.evaluations.rsa import Rsa
from training.engine.evaluations.triplets import TripletAccuracy

MAX_EVALUATIONS = 100
KINDS: dict[str, type[Evaluation]] = {
    evaluation.model_fields["kind"].default: evaluation
    for evaluation in (TripletAccuracy, Rsa, FewShot, Anomaly, Geometry, Corruptions, Participant, Neural)
}
FILE_KEYS = {
    key
    for kind in KINDS.values()
    for key, field in kind.model_fields.items()
    if Path in (field.annotation, *(get_args(part)[0] for part in get_args(field.annotation) if get_args(part)))
}
"""Those that name something on the machine, and so must never come from a form or the API."""


def parse_evaluation(given: Any, context: Any = None) -> Evaluation:
    """An `[[evaluate]]` section, checked against the keys of the kind that it names."""
    if isinstance(given, Evaluation):
        return given
    if not isinstance(given, dict) or "kind" not in given:
        raise ValueError(f"needs the key 'kind': one of {', '.join(KINDS)}")
    return KINDS[require_known(str(given["kind"]), KINDS, "kind")].model_validate(given, context=context)


def _parse(given: Any, info: ValidationInfo) -> Evaluation:
    return parse_evaluation(given, info.context)


Evaluations = Annotated[
    list[Annotated[Evaluation, PlainValidator(_parse), PlainSerializer(lambda given: given.model_dump(mode="json"))]],
    Field(max_length=MAX_EVALUATIONS),
]
