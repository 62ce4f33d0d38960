"""The tables of a PCA."""
