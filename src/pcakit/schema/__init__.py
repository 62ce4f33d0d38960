"""The labels of rows and columns, and the input that a model expects."""
