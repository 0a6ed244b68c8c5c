"""Continuous batching for an in-process model, independent of the inference library."""
