"""Accuracy against labels, beside the peers."""
