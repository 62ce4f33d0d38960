"""The memory budget follows the limits of nested control groups."""

import pytest

from pcakit.runtime import memory


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/jobs/7/step", {"jobs/7/memory.max": "1000", "jobs/7/step/memory.max": "max"}),
        ("0::/jobs/7", {"jobs/memory.max": "5000", "jobs/7/memory.max": "1000"}),
        ("0::/seen/from/the/host", {"memory.max": "1000"}),
        ("5:cpu:/\n4:memory:/jobs/7", {"memory/jobs/memory.limit_in_bytes": "1000"}),
    ],
)
def test_the_lowest_limit_of_any_ancestor_applies(membership, limits, tmp_path, monkeypatch):
    for name, text in {"cgroup": membership, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP", tmp_path / "cgroup")
    assert memory.read_machine_limit.__wrapped__() == 1000
