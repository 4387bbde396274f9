"""A user's own account, and the administrator's list of all."""

import secrets
from typing import Any

from django import forms
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404

from experiments.datasets.errors import InputError
from fechner.dashboard.credentials import ThrottledLogin, issue_token
from fechner.dashboard.pages import Page, number


class Login(LoginView):
    template_name = "dashboard/login.html"
    form_class = ThrottledLogin

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"label_suffix": ""}


class Account(Page):
    template, section, title = "account", "account", "Your account"

    def context(self) -> dict[str, Any]:
        form = PasswordChangeForm(self.user, label_suffix="")
        form.fields["old_password"].widget.attrs.pop("autofocus")
        return {"form": form, "tokens": self.user.api_tokens.order_by("pk")}

    def do_password(self) -> HttpResponse | None:
        form = PasswordChangeForm(self.user, self.request.POST, label_suffix="")
        if not form.is_valid():
            return self.show(form=form)
        update_session_auth_hash(self.request, form.save())
        self.tell("Your password is changed.")
        return None

    def do_token(self) -> HttpResponse:
        return self.show(secret=issue_token(self.user, self.posted("name")[:80] or "Unnamed"))

    def do_revoke(self) -> None:
        self.user.api_tokens.filter(pk=number(self.posted("token"))).delete()


class NewAccount(forms.ModelForm):
    class Meta:
        model = User
        fields = ["username", "is_superuser"]
        labels = {"is_superuser": "Administrator"}
        help_texts = {"username": "", "is_superuser": "Manages accounts, and reaches every project."}

    def clean_username(self) -> str:
        if User.objects.filter(username__iexact=(name := self.cleaned_data["username"])).exists():
            raise forms.ValidationError("There is an account of that name already.")
        return name


class Accounts(Page):
    template, section, title = "accounts", "accounts", "Accounts"

    def dispatch(self, request: HttpRequest, *arguments: Any, **address: Any) -> HttpResponseBase:
        if not self.user.is_superuser:
            raise PermissionDenied("Only an administrator manages accounts.")
        return super().dispatch(request, *arguments, **address)

    def context(self) -> dict[str, Any]:
        return {"rows": self.paged(User.objects.order_by("username")), "form": NewAccount(label_suffix="")}

    def _with_new_password(self, account: User) -> HttpResponse:
        account.set_password(password := secrets.token_urlsafe(12))
        account.save()
        return self.show(secret=password, account=account)

    def _other(self) -> User:
        if (account := get_object_or_404(User, pk=number(self.posted("account")))) == self.user:
            raise InputError("That is your own account.")
        return account

    def do_create(self) -> HttpResponse:
        form = NewAccount(self.request.POST, label_suffix="")
        return self._with_new_password(form.save(commit=False)) if form.is_valid() else self.show(form=form)

    def do_reset(self) -> HttpResponse:
        return self._with_new_password(self._other())

    def do_switch(self) -> None:
        account = self._other()
        User.objects.filter(pk=account.pk).update(is_active=not account.is_active)
