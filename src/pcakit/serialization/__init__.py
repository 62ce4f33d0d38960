"""The versioned schema of the model file, and its migrations."""
