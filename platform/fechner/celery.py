from celery import Celery

app = Celery("fechner", include=["training.runs.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
# Requests are served on many threads, and each must find this app.
app.set_default()
