"""Speed, measured beside the loop that a user would write by hand."""
