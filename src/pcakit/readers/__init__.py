"""Reads saved files and data frames into labelled tables of numbers."""
