"""Trials that were collected elsewhere. A format reads rows, a mapping names their columns, and a task makes trials."""
