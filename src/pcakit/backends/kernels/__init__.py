"""Numba kernels. Loading them takes about 0.4 s, so they are imported only for a large job.

Whether a job uses them depends on its size alone, never on whether they are loaded already, so
that the same input always gives the same bits.
"""
