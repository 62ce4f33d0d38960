"""The fitting procedures built on the solvers."""
