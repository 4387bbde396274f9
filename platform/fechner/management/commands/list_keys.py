from typing import Any

from fechner.experiment.reference import reference
from fechner.management.base import FechnerCommand


class Command(FechnerCommand):
    help = "Print every key of the experiment file, with its values and its default, as Markdown."

    def handle(self, **options: Any) -> None:
        self.stdout.write(reference())
