"""What the user has chosen, step by step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pcakit.runtime.errors import PcakitError
from pcakit.schema.table import ColumnRole

# The option that gives a column each role.
ROLE_OPTIONS = {
    "name": "id",
    "group": "group",
    "variable": "numeric",
    "category": "categorical",
    "set aside": "exclude",
}


@dataclass(frozen=True)
class Input:
    """A file, and the options that it is read or analysed with."""

    path: Path
    keywords: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    data: Input | None = None
    new_rows: Input | None = None  # to score with the model of `data`


class History:
    def __init__(self) -> None:
        self._steps, self._index = [Step()], 0

    @property
    def current(self) -> Step:
        return self._steps[self._index]

    def get_step(self, offset: int) -> Step | None:
        """The step that lies `offset` steps after the current one, if there is one."""
        index = self._index + offset
        return self._steps[index] if 0 <= index < len(self._steps) else None

    def push_step(self, step: Step) -> None:
        if step != self.current:
            self._index += 1
            self._steps[self._index :] = [step]

    def move_index(self, offset: int) -> None:
        if self.get_step(offset):
            self._index += offset


def assign_role(
    keywords: Mapping[str, Any], columns: Sequence[ColumnRole], column: str, role: str
) -> dict[str, Any]:
    """The changes to `keywords` that give `column` this role. `columns` have the present ones."""
    current = next((item for item in columns if item.name == column), None)
    if role not in ROLE_OPTIONS or current is None:
        raise PcakitError(f"The column {column!r} cannot have the role {role!r}.")
    if role == "variable" and not current.is_numeric:
        role = "category"  # the only way to analyse text
    changes: dict[str, Any] = {}
    for option in (*ROLE_OPTIONS.values(), "drop"):
        value = keywords.get(option, [])
        names = [value] if isinstance(value, str) else list(value)
        if option == "categorical" and names == ["all"]:
            names = [item.name for item in columns if item.role == "category"]
        changes[option] = [name for name in names if name != column]
    changes[ROLE_OPTIONS[role]].append(column)
    if role == "name":
        changes["id"] = [column]
    if role == "variable" and keywords.get("columns"):
        changes["columns"] = [*keywords["columns"], column]
    changes["group"] = changes["group"][-1] if changes["group"] else None
    return changes
