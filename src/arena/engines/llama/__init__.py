"""The llama.cpp engine: continuous batching over one copy of the weights."""
