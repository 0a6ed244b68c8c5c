"""Reading, exporting and quantizing GGUF files."""
