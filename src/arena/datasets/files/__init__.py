"""Parsing of custom question files."""
