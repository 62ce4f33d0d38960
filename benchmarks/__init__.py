"""Benchmarks against the fastest peers. Run `python -m benchmarks --help`."""
