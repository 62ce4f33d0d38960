"""Infers the role of each column, and converts its cells to numbers."""
