"""Implementations of the `Engine` protocol, and the pool that loads them."""
