"""Trains and tests models on Psych datasets. No Django, no Celery."""
