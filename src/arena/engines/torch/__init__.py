"""Unquantized weights on torch and transformers. Importing a module here imports torch."""
