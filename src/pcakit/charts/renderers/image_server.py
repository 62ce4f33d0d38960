"""The process of an `ImageClient`. It reads a pickled batch of drawings from standard input, and
writes each pickled image, or else the first exception, to standard output."""

import gc
import logging
import multiprocessing
import os
import pickle
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from typing import Any

MAX_WORKERS = 6  # a report has about a dozen figures


def serve_batch() -> None:
    gc.disable()  # the process is short-lived, and collections would take a tenth of its time
    logging.disable(logging.WARNING)  # Matplotlib's notices about its font cache
    import pcakit.charts.renderers.matplotlib_file  # noqa: F401

    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):  # the client was killed
        for response in _render_batch(pickle.load(sys.stdin.buffer)):
            pickle.dump(response, sys.stdout.buffer)
            sys.stdout.buffer.flush()
    os._exit(0)  # without waiting for the workers, which end with this process


def _render_batch(batch: Sequence[tuple[Any, str]]) -> Iterator[bytes | Exception]:
    from pcakit.charts.renderers.matplotlib_file import render_image

    # Forked workers need not import Matplotlib again. No other thread runs yet, so that is safe.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    core_count = getattr(os, "process_cpu_count", os.cpu_count)() or 1  # new in Python 3.13
    executor = ProcessPoolExecutor(min(core_count, MAX_WORKERS), context, _watch_parent)
    try:
        yield from executor.map(render_image, *zip(*batch, strict=True))
    except Exception as error:
        error.add_note(str(error.__cause__ or ""))  # the worker's traceback, which is not pickled
        yield error


def _watch_parent() -> None:
    """An orphaned worker would keep the user's pipes open for ever."""

    def exit_after_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=exit_after_parent, daemon=True).start()


if __name__ == "__main__":
    serve_batch()
