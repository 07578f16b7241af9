"""What stands behind the labeling page: who gets which item, and how the work is going."""
