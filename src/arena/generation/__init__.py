"""Generating one turn on an engine."""
