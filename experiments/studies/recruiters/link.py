"""Any recruiter that puts an ID into a link, and takes a code or a visit to an address in return."""

import re
from dataclasses import dataclass
from urllib.parse import quote

# SONA's pages write XXXX where the survey code goes.
ID_PLACEHOLDER = re.compile(r"\{id\}|(?<==)XXXX(?![^&])")


@dataclass(frozen=True)
class Recruiter:
    title: str
    parameter: str
    """Under which the link carries the ID."""
    placeholder: str
    """What the recruiter replaces with the ID. Empty if it adds the parameter by itself."""
    instructions: str
    usual_url: str = ""
    """To return to, for an exit that has none of its own."""

    def parameter_among(self, id_parameters: list[str]) -> str:
        return self.parameter if self.parameter in id_parameters else next(iter(id_parameters), self.parameter)

    def link(self, study_link: str, id_parameters: list[str]) -> str:
        return (
            f"{study_link}?{quote(self.parameter_among(id_parameters))}={self.placeholder}"
            if self.placeholder
            else study_link
        )


def filled(template: str, code: str, participant: str) -> str:
    return ID_PLACEHOLDER.sub(quote(participant, safe=""), template.replace("{code}", quote(code, safe="")))


SONA = Recruiter(
    "SONA",
    "survey_code",
    "%SURVEY_CODE%",
    "Make an Online External Study with this link. Paste its client-side completion URL beside Complete, as it is.",
)
CONNECT = Recruiter(
    "CloudResearch Connect",
    "participantId",
    "",
    "Paste this link into your project. Paste its code or redirect beside Complete, and those of partial completes "
    "beside the other exits.",
)
LAB = Recruiter(
    "In the lab, or another service",
    "participant",
    "ID",
    "Put each person's own ID in place of ID. An address to return to may hold {id} and {code}.",
)
