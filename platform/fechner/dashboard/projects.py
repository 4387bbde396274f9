"""Projects, their members and their logs."""

from typing import Any

from django import forms
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect

from experiments.payments.prolific.listings import set_token
from experiments.projects.access import projects_of
from experiments.projects.members import found_project, set_role
from experiments.projects.models import Deed, Project, Role
from fechner.dashboard.pages import Form, Page, RecordPage, page_of

CURRENCY = forms.RegexField("^[A-Za-z]{3}$", initial="GBP", help_text="Three letters, as in your recruiter's account.")


class NewProject(forms.ModelForm):
    currency = CURRENCY

    class Meta:
        model = Project
        fields = ["name", "currency"]

    def clean_currency(self) -> str:
        return self.cleaned_data["currency"].upper()


class RoleForm(Form):
    username = forms.CharField(max_length=150)
    role = forms.TypedChoiceField(choices=[*Role.choices, (0, "Remove")], coerce=int, initial=Role.MEMBER)


class TokenForm(Form):
    token = forms.RegexField(
        r"^[!-~]*$",
        max_length=500,
        required=False,
        label="API token",
        widget=forms.PasswordInput({"autocomplete": "off"}),
    )


class CurrencyForm(Form):
    currency = CURRENCY


class Projects(Page):
    template, section, title = "projects", "projects", "Projects"

    def context(self) -> dict[str, Any]:
        projects = projects_of(self.user).annotate(people=Count("memberships")).order_by("name")
        return {"rows": self.paged(projects), "form": NewProject(label_suffix="")}

    def do_create(self) -> HttpResponse:
        if not (form := NewProject(self.request.POST, label_suffix="")).is_valid():
            return self.show(form=form)
        found_project(form.instance, self.user)
        return redirect(page_of(form.instance))


class ProjectPage(RecordPage):
    template, section = "project", "projects"
    records = Project.objects.all()
    writers = Role.OWNER
    project = None  # type: ignore[assignment]

    def context(self) -> dict[str, Any]:
        deeds = self.record.deeds.order_by("-pk") if self.is_member else Deed.objects.none()
        return {
            "members": self.record.memberships.select_related("user").order_by("-role", "user__username"),
            "rows": self.paged(deeds.filter(kind=self.asked("kind")) if self.asked("kind") else deeds),
            "kinds": Deed.Kind.choices,
            "role_form": RoleForm(),
            "token_form": TokenForm(),
            "currency_form": CurrencyForm(initial={"currency": self.record.currency}),
        }

    def do_role(self) -> HttpResponse | None:
        given = RoleForm(self.request.POST).valid_data()
        set_role(self.record, given["username"], Role(given["role"]) if given["role"] else None, self.user)
        return None if projects_of(self.user).filter(pk=self.record.pk).exists() else redirect("projects")

    def do_token(self) -> None:
        set_token(self.record, token := TokenForm(self.request.POST).valid_data()["token"], self.user)
        self.tell("Prolific accepts the token." if token else "The token is removed.")

    def do_currency(self) -> None:
        currency = CurrencyForm(self.request.POST).valid_data()["currency"].upper()
        Project.objects.filter(pk=self.record.pk).update(currency=currency)
