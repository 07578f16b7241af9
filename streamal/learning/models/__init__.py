"""The models that the core can drive. `catalogue` finds one by name."""
