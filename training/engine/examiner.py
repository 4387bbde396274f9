"""Taking the measurements on the agenda. Those that are stored are not taken again."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version

from training.engine.activations import Activations
from training.engine.agenda import Item
from training.engine.arms import ORIGINAL_ARM
from training.engine.config import SOURCE
from training.engine.evaluations.bench import Subject
from training.engine.events import Evaluated, Run
from training.engine.models.aligned import Untouched
from training.engine.plan import EMBEDDING
from training.engine.results import read_record, run_folder
from training.engine.scores import Environment, Measurement
from training.engine.subjects import Model, Reader, load_aligned_head, load_classifier
from training.engine.team import Team
from training.engine.workshop import Workshop


@dataclass
class Examiner:
    workshop: Workshop
    agenda: Sequence[Item]

    def __post_init__(self) -> None:
        self.pending = [
            (item, run) for item in self.agenda for run in item.runs if not item.file(self.workshop.out, run).exists()
        ]

    def tell_of_stored(self) -> None:
        for item in self.agenda:
            for run in item.runs:
                if (file := item.file(self.workshop.out, run)).exists():
                    self._tell(item, run, Measurement.load(file))

    def awaits(self, model: str) -> bool:
        return any(run.model == model for _, run in self.pending)

    def measure_embeddings(self) -> None:
        for item, run in self.pending if self.workshop.team.leads else ():
            if run.model == EMBEDDING and item.evaluation.embedding:
                self._keep(item, run, self._measure(item, run, item.evaluation.embedded(item.bench.dataset.stimuli)))

    def measure_model(self, untouched: Activations) -> None:
        """The runs that start from this backbone, and the backbone itself. Only the leader works."""
        if not self.workshop.team.leads:
            return
        workshop, architecture = replace(self.workshop, team=Team()), untouched.architecture
        untouched = replace(untouched, workshop=workshop)
        runs = dict.fromkeys(_trained_as(run) for _, run in self.pending if run.model == architecture.name)
        records = {run: None if run.arm == ORIGINAL_ARM else read_record(workshop.out, run) for run in runs}
        folders = {run: run_folder(workshop.out, run) for run in runs}

        as_it_is = Untouched()
        heads = {
            run: load_aligned_head(record, folders[run], untouched.backbone)
            if record and workshop.train.aligns
            else as_it_is
            for run, record in records.items()
            if not record or record.mode == "head"
        }
        reader = Reader(untouched, list(heads.values()))
        classifiers = {
            run: load_classifier(record, folders[run]) if record else None for run, record in records.items()
        }
        self._measure_all({run: Model(reader, head, classifiers[run]) for run, head in heads.items()})
        untouched.tidy()
        for run in [run for run in runs if run not in heads]:
            backbone = workshop.hardware.place(architecture.load(folders[run]))
            trained = replace(untouched, backbone=backbone, is_published=False)
            self._measure_all({run: Model(Reader(trained, []), as_it_is, classifiers[run])})
            trained.tidy()

    def _measure_all(self, models: dict[Run, Model]) -> None:
        """They share a backbone. Those that an evaluation cannot tell apart are measured once."""
        taken: dict[Hashable, Measurement] = {}
        for item, run in self.pending:
            if model := models.get(_trained_as(run)):
                same = (item.identity, model.head, id(model.classifier) if item.evaluation.alters_pictures else None)
                if same not in taken:
                    taken[same] = self._measure(item, run, model)
                self._keep(item, run, taken[same])

    def _measure(self, item: Item, run: Run, subject: Subject) -> Measurement:
        self.workshop.progress(activity := f"Measuring {item.evaluation.kind} on {run}", 0, 1)
        measurement = item.evaluation.measure(subject, item.bench)
        self.workshop.progress(activity, 1, 1)
        return replace(measurement, environment=Environment(str(self.workshop.hardware), self._versions))

    @cached_property
    def _versions(self) -> dict[str, str]:
        return {package: version(package) for package in ("torch", "timm", "scikit-learn")}

    def _keep(self, item: Item, run: Run, measurement: Measurement) -> None:
        measurement.save(item.file(self.workshop.out, run))
        self._tell(item, run, measurement)

    def _tell(self, item: Item, run: Run, measurement: Measurement) -> None:
        self.workshop.emit(Evaluated(run=run, kind=item.evaluation.kind, metrics=measurement.overall))


def _trained_as(run: Run) -> Run:
    return run.model_copy(update={"dataset": SOURCE})
