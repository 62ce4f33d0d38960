"""Errors, notes, threads, memory limits, progress and atomic files."""
