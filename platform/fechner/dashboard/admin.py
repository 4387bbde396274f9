from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Group, User
from unfold import forms
from unfold.admin import ModelAdmin

from experiments.studies.models import Session, Study
from fechner.dashboard.datasets import DatasetPages
from fechner.dashboard.sessions import SessionPages
from fechner.dashboard.studies import StudyPages
from fechner.dashboard.sweeps import SweepPages
from training.runs.models import Dataset, Sweep


class AccountPages(auth.UserAdmin, ModelAdmin):
    form = forms.UserChangeForm
    add_form = forms.UserCreationForm
    change_password_form = forms.AdminPasswordChangeForm


admin.site.unregister([User, Group])
admin.site.register(User, AccountPages)
admin.site.register(Study, StudyPages)
admin.site.register(Session, SessionPages)
admin.site.register(Dataset, DatasetPages)
admin.site.register(Sweep, SweepPages)
