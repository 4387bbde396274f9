"""Reading all that an experiment file names. Every input is checked before anything is stored, collected or trained."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from django.conf import settings

from experiments.datasets.folder import PsychDataset
from experiments.datasets.freeze import adopt
from experiments.datasets.importing.recipe import Imported
from experiments.datasets.progress import Progress
from experiments.datasets.stimuli import StimuliSection, read_stimuli
from experiments.studies.opening import Draft, draft_study
from fechner.experiment.schema import Experiment
from training.engine.checks import check_triplet_images, check_triplet_study
from training.engine.config import TrainSection
from training.engine.evaluations.base import Evaluation
from training.engine.plan import untouched_models
from training.engine.targets import check_arms, check_stimuli
from training.runs.counterparts import counterparts_of
from training.runs.starting_features import check_starting_model
from training.runs.sweeps import check_models

Source = Draft | Imported | PsychDataset


@dataclass(frozen=True)
class Inputs:
    source: Source | None
    """None in a file that only evaluates."""
    train: TrainSection
    targets: list[Imported]
    labelled: Imported | None
    evaluations: list[tuple[Evaluation, Imported | PsychDataset | None]]
    """Each with its own data, if it has any."""


def read_inputs(experiment: Experiment, progress: Progress) -> Inputs:
    section, seed, store = experiment.stimuli, experiment.seed, settings.IMAGE_STORE
    adopted = adopt(experiment.dataset, settings.DATASETS) if experiment.dataset else None
    answers = experiment.study or experiment.responses
    task = adopted.manifest.task if adopted else answers.task if answers else ""
    train, evaluations = experiment.work_on(task)
    others, expects_text = untouched_models(train, evaluations), bool(experiment.study) and task == "transcription"
    already_read: dict[StimuliSection, Imported] = {}

    def images(of: StimuliSection) -> Imported:
        if of not in already_read:
            already_read[of] = Imported(of.split(read_stimuli(of, store, progress).stimuli, seed))
        return already_read[of]

    def own_data(evaluation: Evaluation) -> Imported | PsychDataset | None:
        if evaluation.dataset:
            return adopt(evaluation.dataset, settings.DATASETS)
        return images(evaluation.stimuli) if evaluation.stimuli else None

    with ThreadPoolExecutor(1) as background:
        has_models = train.models or others
        models_checked = background.submit(check_models, train, others, reads_text=expects_text) if has_models else None
        source: Source | None = adopted
        if experiment.study and section:
            shown = read_stimuli(section, store, progress)
            source = draft_study(experiment.study, section, shown, seed)
        elif section or experiment.responses:
            source = experiment.read(store, progress)
        labelled = images(experiment.labelled) if experiment.labelled else None
        evaluated = [(evaluation, own_data(evaluation)) for evaluation in evaluations]
        inputs = Inputs(source, train, list(map(images, experiment.transfer)), labelled, evaluated)
        if models_checked:
            models_checked.result()
    if experiment.study and experiment.study.features_from:
        check_starting_model(experiment.study.features_from)
    _check(experiment, inputs, task)

    if experiment.counterparts and source:  # last, since it takes minutes
        generated = counterparts_of(source.stimuli, experiment.counterparts, seed, progress)
        if isinstance(source, Imported):
            source.stimuli.extend(generated)
        elif experiment.study and section:
            return replace(inputs, source=draft_study(experiment.study, section, shown, seed, generated))
    return inputs


def _check(experiment: Experiment, inputs: Inputs, task: str) -> None:
    source, train = inputs.source, inputs.train
    name = str(experiment.stimuli.images) if experiment.stimuli else experiment.name
    if source and train.models and train.aligns:
        check_triplet_images(name, train, source.stimuli, inputs.labelled.stimuli if inputs.labelled else None)
        if experiment.study:
            check_triplet_study(name, train, source.stimuli)
    elif source and train.models:
        learnt = [check_stimuli(name, source.stimuli, task)]
        check_arms(name, train, learnt[0], task)
        for transfer, target in zip(experiment.transfer, inputs.targets, strict=True):
            learnt.append(check_stimuli(str(transfer.images), target.stimuli, ""))
        # With imported answers the engine's own check comes soon enough. A study must not be paid for first.
        if "text" in learnt and experiment.study and task != "transcription":
            check_models(train, reads_text=True)
    for evaluation, own in inputs.evaluations:
        data = own or source
        assert data
        its_task = own.manifest.task if isinstance(own, PsychDataset) else "" if own else task
        evaluation.check(data.stimuli, its_task, has_models=bool(train.models or evaluation.models))
