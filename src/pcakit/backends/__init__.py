"""Blocks of numbers in memory and their kernels: dense, sparse and on a device."""
