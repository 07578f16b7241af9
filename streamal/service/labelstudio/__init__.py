"""The bridge to a Label Studio project: queries go there as tasks, and answers come back."""
