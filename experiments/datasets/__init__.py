"""Psych-* dataset folders, and the images and tables that go into them. No Django, no torch."""
