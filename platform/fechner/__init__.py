"""Timed vision studies in the browser, frozen into datasets that train and test models."""

__version__ = "0.1.0"
