"""Polars deadlocks in a forked child, which inherits its thread pool without the threads."""

import os
import sys


def _started_by_fork() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or multiprocessing.parent_process() is None:
        return False
    return multiprocessing.get_start_method(allow_none=True) == "fork"


# This module may first be imported in the child, too late for the hook below.
_is_polars_inherited = "polars" in sys.modules and _started_by_fork()


def _record_fork() -> None:
    global _is_polars_inherited
    _is_polars_inherited = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_record_fork)


def is_polars_usable() -> bool:
    return not _is_polars_inherited
