"""Prolific's API. Nothing here moves money unless a person has confirmed the amount."""
