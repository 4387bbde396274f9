"""Running a plan. Finished runs and measurements are not repeated."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically, remove
from experiments.datasets.folder import PsychDataset
from experiments.datasets.progress import throttled
from training.engine.agenda import agenda_of
from training.engine.checks import check_plan
from training.engine.config import SOURCE
from training.engine.device import choose_hardware
from training.engine.events import CLOSE, LEAVE, Activity, Emit, Finished, Planned, Run
from training.engine.examiner import Examiner
from training.engine.grid import pieces_of, planned_runs
from training.engine.memory import is_out_of_memory
from training.engine.model_sweep import ModelSweep
from training.engine.models.catalogue import find_architecture
from training.engine.outcome import Outcome
from training.engine.plan import Plan, identity
from training.engine.results import read_record
from training.engine.targets import dataset_target
from training.engine.team import Team, team_of
from training.engine.workshop import Workshop


def run_sweep(
    plan: Plan, out: Path, cache: Path, emit: Emit, ask: Callable[[], str] | None = None, scratch_name: str = ""
) -> None:
    """With `ask`, which says what is next, others train it too. Each needs a `scratch_name` of its own."""
    train = plan.train
    hardware = choose_hardware(train.device, train.precision, train.processes)
    for dataset in plan.datasets:
        dataset.verify()
    check_plan(plan)
    datasets = {SOURCE: PsychDataset(plan.dataset)} | {t.name: PsychDataset(t.dataset) for t in plan.transfer}
    reads_text = not train.aligns and "text" in map(dataset_target, datasets.values())
    architectures = [find_architecture(choice, train, reads_text) for choice in train.models]
    architectures += [find_architecture(choice, train, reads_text=False) for choice in plan.untouched_models]

    with team_of(hardware) as team:
        tell = emit if team.leads else lambda event: None
        _claim_folder(out, identity(plan.seed, train, plan.transfer, [data.hash for data in plan.training_data]), team)
        progress = throttled(lambda text, done, total: tell(Activity(text=text, done=done, total=total)))
        workshop = Workshop(train, plan.seed, hardware, team, out, cache, plan.simulated, tell, progress, scratch_name)
        runs, pieces, agenda = planned_runs(plan), pieces_of(plan), agenda_of(plan, cache, progress)
        device = str(hardware) + f", {team.size} processes" * (team.size > 1)
        tell(Planned(runs=runs, device=device, measurements=sum(len(item.runs) for item in agenda)))

        current: ModelSweep | None = None

        def sweep_of(model: str) -> ModelSweep:
            nonlocal current
            if not current or current.architecture.name != model:
                if current:
                    current.tidy()
                current = ModelSweep(plan, workshop, datasets, next(one for one in architectures if one.name == model))
            return current

        def pending_of(some: Sequence[Run]) -> set[Run]:
            records = {run: read_record(out, run) for run in some}
            for run, record in records.items():
                if record:
                    tell(Finished(run=run, metrics=record.metrics))
            team.wait()
            return {run for run, record in records.items() if not record}

        unfinished = pending_of(runs)
        numbers = [str(at) for at, piece in enumerate(pieces) if unfinished.intersection(piece)]
        for order in iter(ask or iter([*numbers, CLOSE]).__next__, CLOSE):
            if order == LEAVE:
                return
            piece = pieces[int(order)]
            if pending := pending_of(piece) if ask else unfinished.intersection(piece):
                with _naming_memory(piece[0].model):
                    sweep_of(piece[0].model).train(pending)

        examiner = Examiner(workshop, agenda)
        examiner.tell_of_stored()
        team.wait()
        for model in [architecture.name for architecture in architectures if examiner.awaits(architecture.name)]:
            with _naming_memory(model):
                sweep_of(model).measure(examiner)
        examiner.measure_embeddings()

    if team.leads:
        Outcome(plan, out).write_tables()
        remove(workshop.unfinished)


@contextmanager
def _naming_memory(model: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            f"{model}: memory ran out; choose a smaller model, the mode 'lora' or 'head', or a micro_batch_size"
        ) from error


def _claim_folder(out: Path, plan_identity: str, team: Team) -> None:
    """Resuming from another plan's runs would report them as this one's."""
    marker = out / "plan.sha256"
    if team.leads and not marker.exists():
        with atomically(marker) as scratch:
            scratch.write_text(plan_identity)
    team.wait()
    if not marker.exists():
        raise InputError(f"{out}: all hosts must share this folder")
    if marker.read_text() != plan_identity:
        raise InputError(f"{out}: holds the runs of another plan or version, which cannot be mixed with this one's")
