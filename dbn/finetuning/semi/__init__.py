"""Learning from unlabelled rows while fine-tuning."""
