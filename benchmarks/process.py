"""Whole processes, timed from start to exit."""

import compileall
import subprocess
import sys
from pathlib import Path

import pcakit

# pip has compiled the peers, but an editable install may be compiled afresh in every process.
compileall.compile_dir(Path(pcakit.__file__).parent, quiet=1)

# Run by a small parent, since a child's peak memory starts from that of its parent.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
"""


def build_pcakit_command(*arguments: object) -> list[str]:
    return [str(Path(sys.executable).with_name("pcakit")), *map(str, arguments)]


def build_script_command(text: str, *arguments: object) -> list[str]:
    return [sys.executable, "-c", text, *map(str, arguments)]


def run_process(command: list[str]) -> None:
    subprocess.run(command, check=True, capture_output=True)


def peak_memory(command: list[str]) -> int:
    return int(subprocess.check_output(build_script_command(MEASURE, *command)))
