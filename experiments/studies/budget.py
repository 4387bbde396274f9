"""A study's limit on what it may come to owe."""

from decimal import Decimal

from django.db.models import Sum

from experiments.studies.models import Payment, Session, Study


def places_left(study: Study) -> int | None:
    """For how many more whole rewards there is money, if all who are at work complete. None without a budget."""
    if not (budget := study.task.budget) or study.goes_on:
        return None
    ended = Payment.objects.filter(session__study=study).exclude(session__status=Session.Status.ACTIVE)
    left = Decimal(str(budget)) - (ended.aggregate(owed=Sum("amount"))["owed"] or 0)
    at_work = study.sessions.filter(status=Session.Status.ACTIVE, preview=False).count()
    return max(0, int(left // Decimal(str(study.task.reward))) - at_work)
