"""How good the predictions were, how good the model is now, and which labels may be wrong."""
