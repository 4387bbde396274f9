"""Choosing what to ask next from the answers so far. docs/adaptive.md has the methods."""
