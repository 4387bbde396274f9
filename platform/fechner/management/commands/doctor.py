import sys
from typing import Any

from fechner.management.base import FechnerCommand
from fechner.operations.doctor import examine


class Command(FechnerCommand):
    help = "Check the database, broker, storage, disk, workers, GPU and address from this host, and say what to fix."

    def handle(self, **options: Any) -> None:
        is_sound = True
        for finding in examine():
            self.say(f"{'ok ' if finding.is_sound else 'FIX'}  {finding.part:<9} {finding.text}")
            is_sound &= finding.is_sound
        sys.exit(0 if is_sound else 1)
