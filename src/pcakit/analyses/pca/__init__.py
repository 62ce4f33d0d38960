"""The result of `analyze`."""
