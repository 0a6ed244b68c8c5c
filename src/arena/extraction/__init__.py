"""Extraction of answers and text features from replies."""
