"""Psych-Omniglot's augmentation: generated counterparts of the training images."""
