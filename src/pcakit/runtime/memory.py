"""How much memory a job may use."""

import sys
from collections.abc import Iterable, Iterator
from functools import cache

from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_size

BUDGET_SHARE = 0.7  # the rest is for Python, its libraries and other programs
CGROUP_ROOT = "/sys/fs/cgroup"
CGROUP_MEMBERSHIP = "/proc/self/cgroup"


def get_memory_budget(requested_bytes: int | None) -> int:
    """Limits decide, not what is free just now, so that the same job always takes one route."""
    # A limit on the process counts address space, of which libraries reserve more than they use.
    return requested_bytes or int(BUDGET_SHARE * min(read_machine_limit(), get_process_limit() / 2))


def check_memory(
    needed: float, budget: int, job: str, hint: str = "", remedies: Iterable[Remedy] = ()
) -> None:
    """Refuse a job before it allocates. `hint` is a clause with no full stop."""
    if needed > budget:
        raise PcakitError(
            f"{job} needs about {format_size(needed)} of memory, and the budget is "
            f"{format_size(budget)}.",
            hint=f"{f'{hint}, or raise' if hint else 'Raise'} the budget with {{memory}}.",
            remedies=remedies,
        )


def check_address_space(needed: float) -> None:
    """A library that cannot map its address space aborts the process or spins for ever."""
    if get_process_limit() < needed:
        raise PcakitError(
            f"This process may address {format_size(get_process_limit())} of memory, and the "
            f"libraries for this command reserve {format_size(needed)}.",
            hint="Raise the limit (ulimit -v).",
        )


@cache
def read_machine_limit() -> int:
    """The physical memory, or the lowest limit of a control group that holds this process."""
    import psutil

    return min([psutil.virtual_memory().total, *_read_cgroup_limits()])


def get_process_limit() -> float:
    """The bytes that `ulimit` allows."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(float("inf") if limit == resource.RLIM_INFINITY else limit for limit in limits)


def _read_cgroup_limits() -> Iterator[int]:
    """Slurm, systemd and Kubernetes set limits on nested groups, and each ancestor's applies."""
    from pathlib import Path, PurePosixPath

    root, membership = Path(CGROUP_ROOT), Path(CGROUP_MEMBERSHIP)
    lines = membership.read_text().splitlines() if membership.is_file() else []
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if not controllers:
            mount, file_name = root, "memory.max"
        elif "memory" in controllers.split(","):  # version 1
            mount, file_name = root / "memory", "memory.limit_in_bytes"
        else:
            continue
        relative = PurePosixPath(group.lstrip("/"))
        for ancestor in (relative, *relative.parents):
            path = mount / ancestor / file_name
            if path.is_file() and (text := path.read_text().strip()).isdecimal():
                yield int(text)
