"""Progress in a terminal: bars on a screen, and a line for each finished step in a log too. No torch."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from training.engine.events import Activity, Evaluated, Event, Finished, Notice, Planned, Point, Run


class ProgressBars(Progress):
    def __init__(self) -> None:
        super().__init__(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=Console(markup=False, highlight=False, emoji=False, soft_wrap=True),
            transient=True,
        )
        self._bars: dict[str, TaskID] = {}
        self._finished: set[Run] = set()
        self._planned = self._measured = self._measurements = 0

    def say(self, line: str) -> None:
        self.console.print(line)

    def show(self, activity: str, done: int, total: int) -> None:
        """A `Progress` callback. A bar goes away when it is full."""
        if activity not in self._bars:
            self._bars[activity] = self.add_task(activity, total=total)
        self.update(self._bars[activity], completed=done, total=total)
        if done >= total:
            self.remove_task(self._bars.pop(activity))

    def show_event(self, event: Event) -> None:
        match event:
            case Planned():
                self._planned = len(event.runs)
                self._measured, self._measurements = 0, event.measurements
                work = f"Training {self._planned} run{'s' * (self._planned > 1)}" if event.runs else "Evaluating"
                self.say(f"{work} on {event.device}")
                self.show("Runs", len(self._finished), self._planned)
            case Evaluated():
                self._measured += 1
                self.say(f"{event.run}: " + ", ".join(f"{name} {value:#.3g}" for name, value in event.metrics.items()))
                self.show("Evaluations", self._measured, self._measurements)
            case Activity():
                self.show(event.text, event.done, event.total)
            case Notice():
                self.say(event.text)
            case Point():
                self.show(str(event.run), event.step, event.steps)
            case Finished() if event.run not in self._finished:
                self._finished.add(event.run)
                scores = ", ".join(f"test {name} {value:#.3g}" for name, value in event.metrics.items())
                self.say(f"[{len(self._finished)}/{self._planned}] {event.run}: {scores}")
                self.show("Runs", len(self._finished), self._planned)
