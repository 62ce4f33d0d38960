"""Immutable fitted models."""
