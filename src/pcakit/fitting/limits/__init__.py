"""Outlier limits for T² and Q."""
