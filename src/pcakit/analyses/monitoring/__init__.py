"""Monitoring of new rows against a fitted model."""
