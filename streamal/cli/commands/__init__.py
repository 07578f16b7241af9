"""One module a command. Each defines a function named `command`."""
