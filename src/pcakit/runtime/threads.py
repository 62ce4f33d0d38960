"""Work on several cores, within the user's thread limit and leaving it unchanged.

Many small single-threaded BLAS calls in parallel are faster than one threaded call, so BLAS is
limited to one thread while the pool runs. The limit belongs to the whole process, so scopes are
counted: the first saves the user's setting and the last restores it.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

MIN_LIMITED_ORDER, MIN_THREADED_ORDER = 32, 600
OPENBLAS_SETTERS = (
    "scipy_openblas_set_num_threads64_",
    "scipy_openblas_set_num_threads",
    "openblas_set_num_threads",
)
UNPACKED_ARCHITECTURES = {"SkylakeX", "Cooperlake", "SapphireRapids"}  # of OpenBLAS
VALUES_PER_THREAD = 1 << 17  # a pass over fewer does not repay a thread


class _CancelledError(Exception):
    """Another thread of the same job failed or was interrupted."""


class _ThreadState(threading.local):
    cancellation: threading.Event | None = None  # set while the thread runs an item of a job


class _BlasLimits:
    """The user's limits, saved while any thread has changed them."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.scope_counts = {True: 0, False: 0}  # by whether the scope limits or lifts the limit
        self.saved: list[tuple[Any, int]] = []

    def get_user_limits(self) -> list[tuple[Any, int]]:
        if any(self.scope_counts.values()):
            return self.saved
        libraries = _find_blas_libraries("scipy.linalg" in sys.modules)
        return [(library, library.num_threads) for library in libraries]

    def update(self, is_limited: bool, scope_change: int) -> None:
        with self.lock:
            self.saved = self.get_user_limits()
            self.scope_counts[is_limited] += scope_change
            is_single = self.scope_counts[True] and not self.scope_counts[False]
            for library, limit in self.saved:
                _get_setter(library)(1 if is_single else limit)


_state, _limits = _ThreadState(), _BlasLimits()


@cache
def _find_blas_libraries(has_scipy: bool) -> list[Any]:
    """The scan is slow, so it is repeated only once SciPy has loaded its BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def has_unpacked_products() -> bool:
    """Whether BLAS has kernels for small products that read their operands in place."""
    libraries = _find_blas_libraries("scipy.linalg" in sys.modules)
    names = {getattr(library, "architecture", None) for library in libraries}
    return bool(names) and names <= UNPACKED_ARCHITECTURES


@cache
def _get_setter(library: Any) -> Callable[[int], Any]:
    """For OpenBLAS, its own function. That of threadpoolctl obeys only the first thread to call it,
    so a fit on another thread would be slower and differ in its last bits."""
    setters = (getattr(library.dynlib, name, None) for name in OPENBLAS_SETTERS)
    return next(filter(None, setters), library.set_num_threads)


@cache
def _get_pool(process_id: int) -> Any:
    """Keyed by process, because a forked child inherits a pool without its threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), "pcakit")


def get_thread_count() -> int:
    """The number of threads that the user allows; 1 inside `map_in_threads`."""
    if _state.cancellation:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with _limits.lock:
        return min([cores or 1, *(limit for _, limit in _limits.get_user_limits())])


@contextmanager
def _scope_blas_limit(is_limited: bool) -> Iterator[None]:
    if _state.cancellation:  # already in the scope of the job that owns this thread
        yield
        return
    _limits.update(is_limited, 1)
    try:
        yield
    finally:
        _limits.update(is_limited, -1)


def single_blas_thread() -> AbstractContextManager[None]:
    """A context that limits BLAS to one thread."""
    return _scope_blas_limit(True)


def limit_blas_threads_for(order: int) -> AbstractContextManager[None]:
    """A context for decomposing a square matrix of this order.

    A large one gets every allowed thread. A medium one gains nothing from them, and is many times
    slower if another program occupies a core.
    """
    if order < MIN_LIMITED_ORDER:
        return nullcontext()
    return _scope_blas_limit(order < MIN_THREADED_ORDER)


def raise_if_cancelled() -> None:
    """Long loops call this, so that Ctrl-C or an error in another thread stops them promptly."""
    if _state.cancellation and _state.cancellation.is_set():
        raise _CancelledError


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """`function` of each item, in order. Each must give the same result on any thread."""
    worker_count = 1 if len(items) < 2 else min(len(items), get_thread_count())
    if worker_count == 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    cancellation = threading.Event()

    def run_worker(worker_index: int) -> None:
        _state.cancellation = cancellation
        try:
            for index in range(worker_index, len(items), worker_count):
                raise_if_cancelled()
                results[index] = function(items[index])
        except _CancelledError:
            pass
        except BaseException:
            cancellation.set()
            raise
        finally:
            _state.cancellation = None

    with single_blas_thread():
        pool = _get_pool(os.getpid())
        futures = [pool.submit(run_worker, index) for index in range(1, worker_count)]
        try:
            run_worker(0)
            for future in futures:
                future.result()
        finally:
            cancellation.set()
            for future in futures:
                future.exception()  # waits, so that no worker outlives the buffers that it reads
    return results


def split_evenly(length: int, part_count: int) -> list[slice]:
    """At most `part_count` slices of nearly equal size that cover `length` items."""
    return split_range(length, -(-length // max(part_count, 1)))


def split_among_threads(length: int, max_count: int) -> list[slice]:
    """A slice for each thread, or `max_count` if fewer. One slice spares asking for the limit."""
    return split_evenly(length, min(max_count, get_thread_count()) if max_count > 1 else 1)


def split_range(length: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
