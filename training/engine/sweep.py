"""Running a plan. Finished runs and measurements are not repeated."""

from pathlib import Path

from experiments.datasets.errors import InputError
from experiments.datasets.files import atomically, remove
from experiments.datasets.folder import PsychDataset
from experiments.datasets.progress import throttled
from training.engine.agenda import agenda_of
from training.engine.checks import check_plan
from training.engine.config import SOURCE
from training.engine.device import choose_hardware
from training.engine.events import Activity, Emit, Finished, Planned
from training.engine.examiner import Examiner
from training.engine.grid import planned_runs
from training.engine.memory import is_out_of_memory
from training.engine.model_sweep import ModelSweep
from training.engine.models.catalogue import find_architecture
from training.engine.outcome import Outcome
from training.engine.plan import Plan, identity
from training.engine.results import read_record
from training.engine.targets import dataset_target
from training.engine.team import Team, team_of
from training.engine.workshop import Workshop


def run_sweep(plan: Plan, out: Path, cache: Path, emit: Emit) -> None:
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
        workshop = Workshop(train, plan.seed, hardware, team, out, cache, plan.simulated, tell, progress)
        runs, examiner = planned_runs(plan), Examiner(workshop, agenda_of(plan, cache, progress))
        device = str(hardware) + f", {team.size} processes" * (team.size > 1)
        tell(Planned(runs=runs, device=device, measurements=sum(len(item.runs) for item in examiner.agenda)))
        pending = set()
        for run in runs:
            if record := read_record(out, run):
                tell(Finished(run=run, metrics=record.metrics))
            else:
                pending.add(run)
        examiner.tell_of_stored()
        team.wait()

        for architecture in architectures:
            try:
                if any(run.model == architecture.name for run in pending) or examiner.awaits(architecture.name):
                    ModelSweep(plan, workshop, datasets, architecture, pending).run(examiner)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                raise InputError(
                    f"{architecture.name}: memory ran out; choose a smaller model, the mode 'lora' or 'head', "
                    "or a micro_batch_size"
                ) from error
        examiner.measure_embeddings()

    if team.leads:
        Outcome(plan, out).write_tables()
        remove(workshop.unfinished)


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
