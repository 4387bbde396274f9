"""A study's limit on what it may come to owe."""

from decimal import Decimal

from django.db.models import Sum

from experiments.studies.models import Payment, Session, Study


def rewards_within(budget: float, reward: float, owed: Decimal | int = 0) -> int:
    return int((Decimal(str(budget)) - owed) // Decimal(str(reward)))


def places_left(study: Study) -> int | None:
    """For how many more whole rewards there is money, if all who are at work complete. None without a budget."""
    if not (budget := study.task.budget) or study.goes_on:
        return None
    ended = Payment.objects.filter(session__study=study).exclude(session__status=Session.Status.ACTIVE)
    owed = ended.aggregate(owed=Sum("amount"))["owed"] or 0
    at_work = study.sessions.filter(status=Session.Status.ACTIVE, preview=False).count()
    return max(0, rewards_within(budget, study.task.reward, owed) - at_work)
