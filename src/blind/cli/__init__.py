"""The commands: arguments in, one call, and errors as one line."""
