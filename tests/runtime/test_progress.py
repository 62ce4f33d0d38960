"""Progress reaches a callback, a terminal and a notebook, and a callback can cancel the work."""

import io
import sys

import nbclient
import nbformat
import numpy as np
import pytest

import pcakit
from pcakit.runtime import progress

ROWS = np.random.default_rng(0).normal(size=(60, 5))


def test_a_callback_sees_a_task_from_start_to_end():
    reports = []
    analysis = pcakit.analyze(ROWS, 2)
    with pcakit.report_progress(reports.append):
        analysis.stability()
    reports = [report for report in reports if report.label == "Bootstrap"]
    assert (reports[0].completed, reports[-1].completed) == (0, reports[0].total)
    assert [report.is_finished for report in reports[-2:]] == [False, True]


def test_an_exception_from_the_callback_cancels_the_work():
    def cancel(report):
        if report.completed and not report.is_finished:
            raise TimeoutError

    analysis = pcakit.analyze(ROWS, 2)
    with pytest.raises(TimeoutError), pcakit.report_progress(cancel):
        analysis.stability()


def test_a_terminal_shows_only_the_outermost_task(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "DISPLAY_DELAY_SECONDS", 0)
    with progress.track_progress("Outer", 2), progress.track_progress("Inner", 2) as advance:
        advance(1)
    assert ("Outer" in sys.stderr.getvalue(), "Inner" in sys.stderr.getvalue()) == (True, False)


def test_a_notebook_shows_a_bar_until_the_task_ends():
    source = """
from pcakit.runtime import progress
progress.DISPLAY_DELAY_SECONDS = 0
task = progress.track_progress("Reading", 4)
task.__enter__()
"""
    cells = [
        nbformat.v4.new_code_cell(text) for text in (source, "task.__exit__(None, None, None)")
    ]
    client = nbclient.NotebookClient(nbformat.v4.new_notebook(cells=cells))
    with client.setup_kernel():
        client.execute_cell(cells[0], 0)
        assert "Reading <progress" in client.nb.cells[0].outputs[0].data["text/html"]
        client.execute_cell(cells[1], 1)
        assert client.nb.cells[0].outputs[0].data["text/html"] == ""
