from django.apps import AppConfig


class FechnerConfig(AppConfig):
    name = "fechner"

    def ready(self) -> None:
        import fechner.celery  # noqa: F401
