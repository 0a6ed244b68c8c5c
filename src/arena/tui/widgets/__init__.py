"""Widgets. They render the state that screens pass to them, and own no application state."""
