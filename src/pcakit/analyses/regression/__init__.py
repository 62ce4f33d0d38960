"""The result of `regress`."""
