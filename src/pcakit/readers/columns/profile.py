"""The columns of a table under unique names, with the inferred type of each."""

from collections.abc import Collection

from pcakit.readers.cells import CellParser
from pcakit.readers.columns.sampling import ColumnSampler
from pcakit.readers.columns.structure import find_non_measurements
from pcakit.readers.columns.types import ColumnType, TypeInference
from pcakit.readers.columns.uncertainty import find_uncertainties
from pcakit.readers.headings import deduplicate_names
from pcakit.readers.raw_table import RawTable
from pcakit.readers.request import ReadRequest
from pcakit.readers.selection import ColumnFinder
from pcakit.runtime.errors import PcakitError

_NAMING_TYPES = (ColumnType.TEXT, ColumnType.NAME, ColumnType.DATE, ColumnType.AXIS)


class TableProfile:
    """What the headings and the sampled rows show, before the options assign roles."""

    def __init__(self, table: RawTable, request: ReadRequest) -> None:
        if not table.names:
            raise PcakitError(f"There are no columns in {table.title}.")
        options = request.options
        self.table = table
        self.sampler = ColumnSampler(table, CellParser(options))
        given = [name or f"column {column + 1}" for column, name in enumerate(table.names)]
        self.names, self.repeated_names = deduplicate_names(given)
        self.finder = ColumnFinder(self.names, table.title)
        self.hidden_columns = table.hidden_columns - self._find_requested_columns(request)
        dropped = self.finder.select_columns(options.drop) | self.hidden_columns
        # Dropping a repeated heading drops every column that has it.
        dropped_headings = {table.names[column] for column in dropped - self.hidden_columns}
        if self.repeated_names:
            dropped |= {
                j for j, name in enumerate(table.names) if name and name in dropped_headings
            }

        inference = TypeInference(self.sampler, options.ordinal_levels)
        self.notations = inference.notations
        self.types = [
            ColumnType.DROPPED if column in dropped else inference.infer_type(column)
            for column in range(len(given))
        ]
        if not table.is_fully_sampled and ColumnType.EMPTY in self.types:
            empty = [j for j in self.find_columns(ColumnType.EMPTY) if table.names[j]]
            numeric = [
                j for j in self.find_columns(ColumnType.MEASUREMENT) if j not in self.notations
            ]
            for column in self.sampler.search_values(empty, numeric) if empty else ():
                self.types[column] = inference.infer_type(column)
        self.crossed_codes: list[int] = []
        # New rows are matched by name, but a file's other columns keep the roles of training.
        is_needed = request.variables is None or (request.variables and not table.is_frame)
        is_reshaping = options.transpose or options.long or options.long_columns
        if table.has_header and (is_needed or is_reshaping) and not options.matrix_sample_count:
            self._apply_structure(has_sample_rows=not (table.is_reshaped or options.transpose))

    def find_columns(self, *types: ColumnType) -> list[int]:
        return [column for column, kind in enumerate(self.types) if kind in types]

    def get_names(self, columns: Collection[int]) -> list[str]:
        return [self.names[column] for column in columns]

    def find_naming_columns(self, barred: Collection[int]) -> list[int]:
        """The first column that distinguishes the rows. A bare count is the last choice."""
        table, types = self.table, self.types
        index = [j for j in table.index_columns if j not in barred and types[j] is ColumnType.INDEX]
        if index and (table.index_has_priority or len(index) > 1):
            return index
        counters: list[int] = []
        for column in self.find_columns(*_NAMING_TYPES, ColumnType.INDEX, ColumnType.COUNTER):
            kind = types[column]
            if column in barred:
                continue
            if kind not in _NAMING_TYPES and not self.sampler.has_text(column):
                counters.append(column)
                continue
            # Repeats are allowed where names are expected: first, or under a heading that says so.
            min_share = 0.25 if kind is ColumnType.NAME else 0.65 if column == 0 else 0.85
            if kind is ColumnType.TEXT and ColumnType.NAME in types[column : column + 3]:
                min_share = 1
            share = self.sampler.compute_distinct_share(column)
            if share == 1 or (not counters and (share >= min_share or kind is ColumnType.INDEX)):
                return [column]
        return counters[:1]

    def _find_requested_columns(self, request: ReadRequest) -> set[int]:
        if not self.table.hidden_columns:
            return set()
        options = request.options
        names = (*options.id, *options.columns, *options.numeric, *options.categorical)
        names += (*options.long_columns, *request.keep_out, *(request.variables or ()))
        return set(self.finder.find_named_columns(names))

    def _apply_structure(self, *, has_sample_rows: bool) -> None:
        """Retype the numeric columns that the other columns or their values identify."""
        paired = self.find_columns(ColumnType.MEASUREMENT, ColumnType.UNDETECTED)
        for column in find_uncertainties(self.sampler, paired):
            self.types[column] = ColumnType.UNCERTAINTY
        if has_sample_rows:
            numeric = self.find_columns(ColumnType.MEASUREMENT)
            inferred, self.crossed_codes = find_non_measurements(self.sampler, self.types, numeric)
            for column, kind in inferred.items():
                self.types[column] = kind
