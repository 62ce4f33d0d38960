"""Rules for the number of components to keep."""
