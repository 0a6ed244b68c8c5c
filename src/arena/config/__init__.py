"""The user's settings and lineups."""
