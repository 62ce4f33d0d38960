"""Checks on a fit: outliers, stability, rotation, clusters, associations and cautions."""
