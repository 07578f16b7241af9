"""See `models.priors`."""
