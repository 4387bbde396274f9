"""Logging in, with a limit on guesses, and tokens for the API."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

from django.contrib.auth import get_user
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.sessions.backends.db import SessionStore
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from experiments.hosting.rates import network_of
from fechner.dashboard.models import ApiToken, LoginAttempt

WINDOW = timedelta(minutes=15)
# The first is low, and the others high, so that a stranger cannot easily lock somebody out.
GUESSES = {("account", "address"): 5, ("account",): 50, ("address",): 100}


class ThrottledLogin(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        assert self.request
        address = network_of(self.request.META.get("REMOTE_ADDR", ""))
        given = {"account": self.cleaned_data.get("username", ""), "address": address}
        keys = {name: salted_hmac("login", value, algorithm="sha256").hexdigest() for name, value in given.items()}
        # Counted before the password is checked, so that guesses in parallel count too.
        with transaction.atomic():
            LoginAttempt.objects.filter(at__lt=timezone.now() - WINDOW).delete()
            counts = {by: LoginAttempt.objects.filter(**{name: keys[name] for name in by}).count() for by in GUESSES}
            if not (is_locked := any(counts[by] >= most for by, most in GUESSES.items())):
                LoginAttempt.objects.create(**keys)
        if is_locked:
            raise ValidationError(f"Too many attempts. Try again in {WINDOW.seconds // 60} minutes.")
        cleaned = super().clean()
        if self.get_user():
            LoginAttempt.objects.filter(**keys).delete()
        return cleaned


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def issue_token(user: Any, name: str) -> str:
    ApiToken.objects.create(user=user, name=name, digest=_digest(token := f"fechner_{secrets.token_urlsafe(32)}"))
    return token


def user_of_session(key: str | None) -> Any:
    """From the stored session, as it is now."""
    request = HttpRequest()
    request.session = SessionStore(key)
    return get_user(request)


def user_with(token: str) -> Any:
    found = ApiToken.objects.filter(digest=_digest(token), user__is_active=True).select_related("user").first()
    return found and found.user
