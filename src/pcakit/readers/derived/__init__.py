"""Detects rows and columns that were computed from the others."""
