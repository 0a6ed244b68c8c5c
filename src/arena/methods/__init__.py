"""The ways of answering a question that a run compares."""
