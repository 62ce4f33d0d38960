"""The result of `analyze` with a kernel."""
