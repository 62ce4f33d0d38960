"""Some columns of a block, with what a message needs to locate one of their cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pcakit.readers.cells import Cell, format_label, quote_cell
from pcakit.readers.columns.plan import ColumnPlan
from pcakit.readers.raw_table import RawBlock, RawTable, to_list
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError


@dataclass(frozen=True)
class BlockView:
    """A position is an index into `columns`."""

    table: RawTable
    plan: ColumnPlan
    block: RawBlock
    columns: Sequence[int]
    keys: Sequence[str]  # the name of each column in the result, which all files share

    def select(self, columns: Sequence[int]) -> "BlockView":
        """The view of some metadata columns."""
        keys = [self.plan.metadata.get(column, self.plan.names[column]) for column in columns]
        return BlockView(self.table, self.plan, self.block, columns, keys)

    def get_name(self, position: int) -> str:
        return self.plan.names[self.columns[position]]

    def describe_cell(self, row: int, position: int) -> str:
        location = self.block.describe_row(int(row))
        if self.plan.id_columns and not self.table.is_reshaped:
            names = self.block.get_labels(self.plan.id_columns[0])[np.array([row])]
            name = format_label(to_list(names)[0])
            location += f" ({quote_cell(name)})" if name else ""
        return f"{location}, column {quote_cell(self.get_name(position))}"

    def build_error(
        self,
        row: int,
        position: int,
        cell: Cell,
        problem: str,
        *,
        hint: str = "",
        remedies: Iterable[Remedy] = (),
    ) -> PcakitError:
        location = self.describe_cell(row, position)
        cause = f"In {self.table.title}, {location}: {quote_cell(cell)} {problem}"
        return PcakitError(cause, hint=hint, remedies=remedies)


def check_blank_columns(view: BlockView) -> None:
    """Stop at a number in a column that was taken for a trailing separator."""
    split = view.block.split_cells(view.columns, None)
    problem = "is in a column that has no name and is otherwise empty. Name it, or clear the cell."
    for row, position in np.argwhere(~np.isnan(split.values))[:1]:
        raise view.build_error(row, position, float(split.values[row, position]), problem)
    for row, position, cell in zip(split.rows, split.columns, split.cells, strict=True):
        if isinstance(cell, float) or (any(map(str.isdigit, cell)) and cell[0] != "#"):
            raise view.build_error(row, position, cell, problem)
