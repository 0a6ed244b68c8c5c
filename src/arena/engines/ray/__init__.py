"""Inference on the workers of a Ray cluster. The driver runs the methods and writes the log."""
