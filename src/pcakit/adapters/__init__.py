"""One adapter for each input library, which strips labels and restores them."""
