"""Loading and selecting questions."""
