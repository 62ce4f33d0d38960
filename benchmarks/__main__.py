"""Run suites of benchmarks: python -m benchmarks [SUITE [WORD]]."""

import argparse
import os
import pkgutil
import statistics
from importlib import import_module
from pathlib import Path

from benchmarks.harness import SECONDS_EACH, run_case

DIRECTORY = Path(__file__).parent
SUITES = [
    module.name
    for module in pkgutil.iter_modules([str(DIRECTORY)])
    if "\nCASES = " in (DIRECTORY / f"{module.name}.py").read_text("utf-8")
]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suite", nargs="?", choices=SUITES, help="default: all but gpu")
parser.add_argument("word", nargs="?", default="", help="only the cases whose name holds this")
parser.add_argument("--seconds", type=float, default=SECONDS_EACH, help="to repeat a quick call")

if __name__ == "__main__":
    arguments = parser.parse_args()
    if arguments.suite == "gpu":
        os.environ["SCIPY_ARRAY_API"] = "1"  # scikit-learn's array API needs it before the import
    for suite in [arguments.suite] if arguments.suite else [s for s in SUITES if s != "gpu"]:
        cases = import_module(f"benchmarks.{suite}").CASES
        ratios = [
            run_case(case, arguments.seconds) for case in cases if arguments.word in case.name
        ]
        if known := [ratio for ratio in ratios if ratio]:
            mean = statistics.geometric_mean(known)
            print(f"{suite}: geometric mean {mean:.2f}×, least {min(known):.2f}×\n")
