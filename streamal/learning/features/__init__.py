"""From examples, as plain JSON, to arrays."""
