"""Creating, publishing, pausing and topping up a study on Prolific, within its budget."""

from dataclasses import dataclass
from decimal import Decimal
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import F
from django.utils import timezone
from django.utils.html import linebreaks

from experiments.datasets.errors import InputError
from experiments.payments.ledger import money, require_budget
from experiments.payments.models import Listing
from experiments.payments.prolific.client import Client, Refused, Unanswered, from_cents, sealed
from experiments.projects.log import Kind, log
from experiments.projects.models import Project
from experiments.studies import pool
from experiments.studies.design import Exit
from experiments.studies.models import Session, Study
from experiments.studies.recruiters.prolific import PROLIFIC

CODE_TYPES = {"complete": "COMPLETED", "declined": "NO_CONSENT", "wrong_device": "INCOMPATIBLE_DEVICE"}
DEVICES = {"desktop": "desktop", "tablet": "tablet", "phone": "mobile"}


@dataclass(frozen=True)
class Advert:
    title: str
    description: str
    minutes: int
    places: int
    budget: Decimal
    prolific_project: str = ""


def set_token(project: Project, token: str, by: Any) -> None:
    """An empty one removes it."""
    if token:
        Client(token).check_token()
    Project.objects.filter(pk=project.pk).update(prolific_token=token and sealed(token))
    log(project.pk, by, Kind.MANAGED, "Set the Prolific token." if token else "Removed the Prolific token.")


def reward_of(study: Study) -> Decimal:
    pay = study.task.exits.get("complete", Exit()).pay
    return Decimal(f"{study.task.reward if pay is None else pay:.2f}")


def _is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return host == "localhost"


def _completion_codes(study: Study) -> list[dict[str, Any]]:
    """Nobody is approved or rejected by a code. Early leavers are asked to return the study, and part-paid by bonus."""
    exit_of = {code: exit for exit, code in reversed(study.codes.items())}
    return [
        {
            "code": code,
            "code_type": CODE_TYPES.get(exit, "OTHER"),
            "actions": [
                {"action": "MANUALLY_REVIEW"}
                if exit == "complete"
                else {"action": "REQUEST_RETURN", "return_reason": Session.Status(exit).label}
            ],
        }
        for code, exit in exit_of.items()
    ]


def create(study: Study, advert: Advert, by: Any) -> Listing:
    """As a draft, which costs nothing. Filters can then be added on Prolific's site."""
    if study.simulated or Listing.objects.filter(study=study).exists():
        raise InputError(f"{study} is a rehearsal, or is on Prolific already.")
    if _is_local(settings.PUBLIC_URL) and not _is_local(settings.PROLIFIC_URL):
        raise InputError(f"Nobody on Prolific could reach {settings.PUBLIC_URL}. Set FECHNER_URL to a public address.")
    if not reward_of(study):
        raise InputError("This study has no reward. Clone it, and give the copy one.")
    fields = {
        "name": advert.title,
        "internal_name": study.name,
        "description": linebreaks(advert.description, autoescape=True),
        "external_study_url": PROLIFIC.link(study.link, study.task.id_parameters),
        "prolific_id_option": "url_parameters",
        "total_available_places": advert.places,
        "estimated_completion_time": advert.minutes,
        "reward": int(100 * reward_of(study)),
        "completion_codes": _completion_codes(study),
        "device_compatibility": [DEVICES[kind] for kind in study.task.devices],
        "filters": [],
        "submissions_config": {"max_concurrent_submissions": study.max_active_sessions or -1},
    }
    fields |= {"project": advert.prolific_project} if advert.prolific_project else {}
    fields |= {"is_external_study_url_secure": True} if study.signed_workspace else {}
    try:
        remote_id = Client.of(study.project).create_study(fields)
    except Unanswered as error:
        raise InputError(f"{error} It may have kept a draft, which costs nothing; delete that there.") from None
    with pool.locked(study):
        details = {"remote_id": remote_id, "places": advert.places, "budget": advert.budget}
        listing = Listing.objects.get_or_create(study=study, defaults=details)[0]
        Study.objects.filter(pk=study.pk).update(recruiter="prolific")
        log(study.project_id, by, Kind.RECRUITED, f"Drafted {study} on Prolific, with {money(study, advert.budget)}.")
    return listing


def set_budget(listing: Listing, budget: Decimal, by: Any) -> None:
    Listing.objects.filter(pk=listing.pk).update(budget=budget)
    study = listing.study
    log(study.project_id, by, Kind.RECRUITED, f"Set the budget of {study} to {money(study, budget)}.")


def refresh(listing: Listing, client: Client) -> Decimal:
    """Take over what was changed on Prolific's site. Returns the reward there."""
    remote = client.study(listing.remote_id)
    listing.status, listing.places = remote["status"], remote["total_available_places"]
    reward, changed = from_cents(remote["reward"]), ["status", "places"]
    if listing.costed_places != (published := listing.places * listing.is_published):
        listing.cost = client.cost_of(reward, published) if published else Decimal(0)
        listing.costed_places, changed = published, [*changed, "cost", "costed_places"]
    listing.save(update_fields=changed)
    return reward


def quote(listing: Listing, places: int | None = None) -> tuple[int, Decimal]:
    """The places in all, and what publishing or topping up to those would cost. Refuses what the budget forbids."""
    study, client = listing.study, Client.of(listing.study.project)
    if (reward := refresh(listing, client)) != reward_of(study):
        raise InputError(
            f"The reward on Prolific is {money(study, reward)}, but here {money(study, reward_of(study))}."
        )
    if (places := places or listing.places) <= listing.costed_places:
        raise InputError(f"The study is published with {listing.places:,} places already.")
    cost = client.cost_of(reward, places) - listing.cost
    require_budget(listing, cost)
    return places, cost


def open_places(listing: Listing, places: int, confirmed: Decimal, by: Any) -> None:
    """Publish, or top up to so many places. This spends money."""
    study, client = listing.study, Client.of(listing.study.project)
    if quote(listing, places) != (places, confirmed) or not (listing.is_published or places == listing.places):
        raise InputError("The cost has changed since it was shown, so nothing was spent. Review it again.")
    row, had = Listing.objects.filter(pk=listing.pk), listing.costed_places
    with pool.locked(study):
        require_budget(row.get(), confirmed)
        if not row.filter(costed_places=had).update(costed_places=places, cost=F("cost") + confirmed):
            raise InputError("Somebody else has just done that.")
        what = f"Topped up {study} to" if listing.is_published else f"Published {study} with"
        log(study.project_id, by, Kind.PAID, f"{what} {places:,} places, for {money(study, confirmed)}.")
    try:
        if listing.is_published:
            client.set_places(listing.remote_id, places)
            row.update(places=places)
        else:
            client.transition(listing.remote_id, "PUBLISH")
            row.update(status="PUBLISHING")
    except Refused as error:
        row.filter(costed_places=places).update(costed_places=had, cost=F("cost") - confirmed)
        log(study.project_id, "Prolific", Kind.PAID, f"Nothing was spent on {study}. {error}")
        raise
    except Unanswered as error:
        raise InputError(f"{error} This page will show whether it went through.") from None
    finally:
        row.update(next_check_at=timezone.now())


def set_paused(study: Study, *, paused: bool, by: Any) -> None:
    """Here, and on Prolific, which would otherwise go on sending people to a page that makes them wait."""
    Study.objects.filter(pk=study.pk).update(paused=paused)
    log(study.project_id, by, Kind.RECRUITED, f"{'Paused' if paused else 'Resumed'} {study}.")
    if listing := Listing.objects.filter(study=study).first():
        try:
            refresh(listing, client := Client.of(study.project))
            if listing.status == ("ACTIVE" if paused else "PAUSED"):
                client.transition(listing.remote_id, "PAUSE" if paused else "START")
                refresh(listing, client)
        except InputError as error:
            raise InputError(f"It is {'paused' if paused else 'open'} here, but not yet on Prolific. {error}") from None
