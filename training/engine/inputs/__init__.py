"""Batches of model input, from memory-mapped caches."""
