"""The result of `explain`."""
