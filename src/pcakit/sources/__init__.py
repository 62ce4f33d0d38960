"""Rows that can be folded over: in memory, in batches or on a cluster."""
