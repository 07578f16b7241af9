"""Which examples to ask about: the budget, the thresholds and the queue."""
