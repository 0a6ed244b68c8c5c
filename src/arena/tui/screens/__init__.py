"""Screens and dialogs. A module's stylesheet is the .tcss file of the same name."""
