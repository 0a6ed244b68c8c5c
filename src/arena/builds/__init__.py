"""Running recipes: distillation, fine-tuning, merging and export."""
