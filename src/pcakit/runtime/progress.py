"""Progress of long work, as a callback. The default draws a bar in a terminal or a notebook."""

import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

DISPLAY_DELAY_SECONDS = 1.0
UPDATE_INTERVAL_SECONDS = 0.2


class Progress(NamedTuple):
    """The state of one task.

    Attributes
    ----------
    label : str
        What is being done, such as "Reading rows".
    completed : float
        The units of work done so far.
    total : float or None
        The units in all, if they are known.
    is_finished : bool
        True in the last report of a task, whether it succeeded or not.
    """

    label: str
    completed: float
    total: float | None
    is_finished: bool = False


type ProgressCallback = Callable[[Progress], None]

_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)
_display_lock = threading.Lock()  # only the outermost task gets a bar


@contextmanager
def report_progress(callback: ProgressCallback) -> Iterator[None]:
    """Send the progress of the work inside a `with` block to `callback`, in place of a bar.

    Parameters
    ----------
    callback : callable
        Called with a `Progress`, possibly from a worker thread. An exception that it raises
        cancels the work, and propagates from the block.
    """
    token = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(token)


@contextmanager
def track_progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each amount of work done. It raises to cancel the work."""
    callback = _callback.get() or _create_display()
    if callback is None:
        yield lambda amount: None
        return
    completed, lock = 0.0, threading.Lock()

    def advance(amount: float) -> None:
        nonlocal completed
        with lock:
            completed += amount
            callback(Progress(label, completed, total))

    try:
        advance(0)
        yield advance
    finally:
        callback(Progress(label, completed, total, is_finished=True))


class _Display(ABC):
    """Draws a task once it has run for a while, and removes it at its end."""

    def __init__(self) -> None:
        self.next_update_time = time.monotonic() + DISPLAY_DELAY_SECONDS
        self.handle: Any = None

    def __call__(self, progress: Progress) -> None:
        if progress.is_finished:
            _display_lock.release()
            if self.handle is not None:
                self.remove_bar()
        elif time.monotonic() >= self.next_update_time:
            self.next_update_time = time.monotonic() + UPDATE_INTERVAL_SECONDS
            self.draw_bar(progress)

    @abstractmethod
    def draw_bar(self, progress: Progress) -> None: ...

    @abstractmethod
    def remove_bar(self) -> None: ...


class _TerminalDisplay(_Display):
    def draw_bar(self, progress: Progress) -> None:
        if self.handle is None:
            import rich.console
            import rich.progress

            console = rich.console.Console(stderr=True)
            self.handle = rich.progress.Progress(
                console=console, transient=True, redirect_stdout=False
            )
            self.handle.add_task(progress.label, total=progress.total)
            self.handle.start()
        self.handle.update(self.handle.task_ids[0], completed=progress.completed)

    def remove_bar(self) -> None:
        self.handle.stop()


class _NotebookDisplay(_Display):
    """An HTML progress element, which needs no widget extension."""

    def draw_bar(self, progress: Progress) -> None:
        from html import escape

        state = f'value="{progress.completed}" max="{progress.total}"' if progress.total else ""
        self._show_html(f"{escape(progress.label)} <progress {state}></progress>")

    def remove_bar(self) -> None:
        self._show_html("")

    def _show_html(self, html: str) -> None:
        from IPython.display import HTML, display

        if self.handle is None:
            self.handle = display(HTML(html), display_id=True)
        else:
            self.handle.update(HTML(html))


def _create_display() -> _Display | None:
    shell = sys.modules["IPython"].get_ipython() if "ipykernel" in sys.modules else None
    is_notebook = hasattr(shell, "kernel")
    if (is_notebook or (sys.stderr and sys.stderr.isatty())) and _display_lock.acquire(False):
        return _NotebookDisplay() if is_notebook else _TerminalDisplay()
    return None
