"""Where participants come from, and how they are sent back. Each recruiter is listed here."""

from experiments.studies.recruiters.link import CONNECT, LAB, SONA, Recruiter
from experiments.studies.recruiters.prolific import PROLIFIC

RECRUITERS: dict[str, Recruiter] = {"prolific": PROLIFIC, "sona": SONA, "connect": CONNECT, "lab": LAB}
