"""The results that users read. Each method fills the contract in `result.py`."""
