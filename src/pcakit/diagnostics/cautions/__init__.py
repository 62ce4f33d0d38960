"""Reasons to doubt a result. Clean data should get none, and a first remedy removes its caution."""

from pcakit.diagnostics.cautions.checks import find_cautions

__all__ = ["find_cautions"]
