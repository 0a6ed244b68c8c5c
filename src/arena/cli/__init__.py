"""The command line, with one module per command. Commands defer imports, so start-up is fast."""
