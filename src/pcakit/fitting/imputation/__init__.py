"""Fitting an imputer to rows with missing values."""
