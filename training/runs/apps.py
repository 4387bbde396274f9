from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "training.runs"
    verbose_name = "Models"
