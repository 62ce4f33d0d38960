"""Detects and converts tables that do not have one row for each sample."""
