"""Work that runs beside the server, one job at a time, with progress and cancellation."""

import queue
import secrets
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError

from pcakit.runtime.errors import PcakitError
from pcakit.runtime.progress import Progress, report_progress


class Job[Value]:
    """When it is done it has a `value` or an `error`, unless it was cancelled."""

    def __init__(self, function: Callable[[], Value]) -> None:
        self.id = secrets.token_hex(8)
        self.value: Value | None = None
        self.error: Exception | None = None
        self.progress: Progress | None = None
        self.is_cancelled = False
        self.done = threading.Event()
        self._function = function

    def cancel(self) -> None:
        """The job counts as done at once. Its work stops at its next report of progress."""
        if not self.done.is_set():
            self.is_cancelled = True
            self.done.set()

    def run(self) -> None:
        try:
            if not self.is_cancelled:
                with report_progress(self._record_progress):
                    self.value = self._function()
        except Exception as error:  # the page shows it
            self.error = error
            if not (self.is_cancelled or isinstance(error, PcakitError)):
                traceback.print_exception(error)
        self.done.set()

    def _record_progress(self, progress: Progress) -> None:
        if self.is_cancelled and not progress.is_finished:
            raise CancelledError
        self.progress = None if progress.is_finished else progress


class Worker:
    """One thread, because BLAS thread limits and Matplotlib are global. It is a daemon, so that
    a long job does not delay the exit as it would in a ThreadPoolExecutor."""

    def __init__(self) -> None:
        self._queue = queue.SimpleQueue[Callable[[], None]]()
        threading.Thread(target=self._run_jobs, daemon=True).start()

    def submit[Value](self, function: Callable[[], Value]) -> Job[Value]:
        job = Job(function)
        self._queue.put(job.run)
        return job

    def _run_jobs(self) -> None:
        while True:
            self._queue.get()()
