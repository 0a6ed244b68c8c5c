"""The event log of a run: its storage, its fold and its replay."""
