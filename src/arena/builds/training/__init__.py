"""Fine-tuning one persona."""
