"""The effect of fine-tuning and merging on hidden states. Extends section 5.2 of the paper."""

# The settings that affect an analysis.
EMBEDDING_SETTINGS = ("model", "lineup", "prompts", "seed", "device", "threads", "data_dir")
