from django.apps import AppConfig


class StudiesConfig(AppConfig):
    name = "experiments.studies"
    verbose_name = "Collection"
