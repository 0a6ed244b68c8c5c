"""Generating training data with a teacher model."""
