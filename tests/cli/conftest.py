"""A small table in the working directory, and ways to run the command on it."""

import subprocess
import sys

import pandas as pd
import pytest
from known import generate_signal


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """The contents of t.csv."""
    monkeypatch.chdir(tmp_path)
    index = pd.Index([f"s{row}" for row in range(40)], name="name")
    table = pd.DataFrame(generate_signal(40, 4), index, list("abcd"))
    table.to_csv("t.csv")
    return table


@pytest.fixture
def read_files(tmp_path):
    """A function that returns the bytes of every file below the working directory."""
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.fixture
def run_process():
    """A function that runs the command in a new process, after the statement `setup`."""

    def run_process(*arguments, setup="pass", **keywords):
        program = f"from pcakit.cli import main; {setup}; main()"
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.run(command, text=True, **(streams | keywords))

    return run_process
