"""Fine-tuning the text encoder on the labels. Only `training` imports torch."""
