"""Time one workload for us and for each peer, in one run, and print the ratio."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.linalg import LinAlgError

PEER_ERROR = 1e-4  # a peer counts only if its answer is this close
SECONDS_EACH = 1.5  # quick calls are repeated for this long
ROUND_COUNT = 3
MAX_SECONDS = 5  # after which a slow call is not repeated
SETTLE_SECONDS = 0.15  # BLAS threads spin for a while after a call, at the next one's cost


@dataclass(frozen=True)
class Case:
    name: str
    target: float
    make: Callable[[], Any]
    ours: Callable[[Any], Any]
    peers: dict[str, Callable[[Any], Any]]
    error: Callable[[Any, Any], float | None] | None = None  # of an answer, given the data
    floors: dict[str, Callable[[Any], Any]] = field(default_factory=dict)  # timed, but no rivals
    peer_error: float = PEER_ERROR
    traced: bool = True  # whether our memory is in this process, to be measured
    measure_memory: Callable[[Callable[[Any], Any], Any], int] | None = None  # default: the host's


class SelfTimed(NamedTuple):
    """From a peer in another process, whose start must not count against it."""

    seconds: float
    answer: Any


@dataclass
class Timing:
    """The runs of one function."""

    name: str
    function: Callable[[Any], Any]
    is_checked: bool = True
    times: list[float] = field(default_factory=list)
    error: float | None = None
    failure: Exception | None = None

    @property
    def seconds(self) -> float:
        return float("inf") if self.failure else min(self.times)

    def run_round(self, case: Case, data: Any, min_seconds: float) -> None:
        """At least one more run, unless those so far have taken MAX_SECONDS."""
        if self.failure or sum(self.times) >= MAX_SECONDS:
            return
        time.sleep(SETTLE_SECONDS)
        is_first, elapsed = not self.times, 0.0
        while not elapsed or elapsed < min_seconds:
            answer = None  # the last answer's memory is free before the next run
            start = time.perf_counter()
            answer = self.function(data)
            seconds = time.perf_counter() - start
            elapsed += seconds
            if isinstance(answer, SelfTimed):
                seconds, answer = answer
            self.times.append(seconds)
        if is_first and self.is_checked and case.error:
            self.error = case.error(answer, data)

    def format_line(self) -> str:
        if self.failure:
            return f"  {self.name:<34}    failed  {self.failure}"
        shown = "" if self.error is None else f"error {self.error:.1e}"
        return f"  {self.name:<34}{_format_duration(self.seconds):>10}  {shown}"


def measure_peak_bytes(function: Callable[[Any], Any], data: Any) -> int:
    """The most that NumPy and Python held at once, beside the input."""
    tracemalloc.start()
    function(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run_case(case: Case, min_seconds: float = SECONDS_EACH) -> float | None:
    """Print the case, and give its ratio: the fastest accurate peer's time over ours."""
    data = case.make()
    print(case.name, flush=True)
    ours = Timing("pcakit", case.ours)
    peers = [Timing(name, peer) for name, peer in case.peers.items()]
    floors = [Timing(name, floor, False) for name, floor in case.floors.items()]
    # The rounds alternate, so that a slow spell of a shared machine does not fall on one side.
    for timing in ROUND_COUNT * [ours, *peers, *floors]:
        try:
            timing.run_round(case, data, min_seconds / ROUND_COUNT)
        except (RuntimeError, MemoryError, LinAlgError) as failure:
            if timing is ours:
                raise
            timing.failure = failure
    for timing in (ours, *peers, *floors):
        print(timing.format_line())
        if not timing.is_checked:
            print(f"  {'':<34}we take {ours.seconds / timing.seconds:.2f} of that")
    accurate = {
        peer.name: peer.seconds
        for peer in peers
        if not peer.failure and (peer.error or 0) <= case.peer_error
    }
    summary, ratio = "no accurate peer" if peers else "no peer", None
    if accurate:
        fastest = min(accurate, key=lambda name: accurate[name])
        ratio = accurate[fastest] / ours.seconds
        verdict = "met" if ratio >= case.target else "MISSED"
        summary = f"{ratio:.2f}× {fastest}; target {case.target:g}×, {verdict}"
    if case.traced:
        peak = (case.measure_memory or measure_peak_bytes)(case.ours, data)
        share = f" ({peak / data.nbytes:.0%} of the input)" if hasattr(data, "nbytes") else ""
        summary += f"; extra memory {peak / 1e6:,.1f} MB{share}"
    print(f"  => {summary}\n", flush=True)
    return ratio


def _format_duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"
