"""`streamal demo`: the real service, on the embedded log, with a stream to feed it."""
