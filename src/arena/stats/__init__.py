"""Statistics over the results of a run."""
