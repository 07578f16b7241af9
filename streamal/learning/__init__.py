"""The core and its parts. Nothing here does I/O: time and randomness are passed in."""
