"""Keeping an installation: opening and upgrading it, backups, caches, health and metrics."""
