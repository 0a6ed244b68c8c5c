"""arena and the alternative implementations that `debate.py` times, each in its own process."""
