"""One adapter for each library of arrays or frames."""
