"""The tables of a monitoring run."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pcakit.analyses.monitoring.scan import SeriesScan, iter_tiles
from pcakit.analyses.result import Result
from pcakit.analyses.scores.original_variables import OriginalVariables
from pcakit.diagnostics.monitoring.contributions import build_contribution_table
from pcakit.models.pca import Model
from pcakit.options import Options
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.sources.source import RowSource


class MonitoringResult(Result):
    """`source` holds the prepared rows, and `restore_table` converts to the input's library."""

    subcommand = "monitor"

    def __init__(
        self,
        model: Model,
        source: RowSource,
        options: Options,
        data: Any,
        array_arguments: Sequence[str],
        group: str | None,
        restore_table: Callable[[pd.DataFrame], Any],
    ) -> None:
        super().__init__(options, data, array_arguments)
        self._model, self._restore_table = model, restore_table
        self.source, self.group = source, group
        self.scan = SeriesScan(model, source, group)

    @property
    def model(self) -> Model:
        """The model that the rows were compared with."""
        return self._model

    @property
    def row_count(self) -> int:
        return self.scan.spool.row_count

    @cached_property
    def rows(self) -> Any:
        """The columns of `Model.screen` for each row, and its `missing_count`."""
        return self._restore_table(self.scan.spool.read(slice(None)))

    @cached_property
    def alarms(self) -> Any:
        """Each episode's first and last row in alarm, the `variable` most responsible, and its
        length in rows."""
        return self._restore_table(self.build_alarm_table())

    @cached_property
    def batches(self) -> pd.DataFrame | None:
        """A summary of each batch of `group`, in order of appearance; None without `group`."""
        if self.group is None:
            return None
        sums = self.scan.batch_sums
        verdict_counts = sums["verdict_count"].where(sums["verdict_count"] > 0)
        return sums[["row_count"]].assign(
            mean_t2=sums["t2"] / verdict_counts,
            mean_q=sums["q"] / verdict_counts,
            extreme_share=sums["extreme_count"] / verdict_counts,
            outlier_count=sums["outlier_count"],
            alarm_row_count=sums["alarm_row_count"],
        )

    @cached_property
    def detection_limits(self) -> pd.Series:
        """The smallest lasting shift of each variable that raises an alarm, in original units."""
        limits, mean = self.scan.tracker.limits, self.model.mean
        shifts = (limits.sd * limits.limit)[: len(mean)]
        normal, shifted = self.model.preprocessor.invert(np.array([mean, mean + shifts]))
        index = pd.Index(self.model.variables, name="variable")
        return pd.Series(shifted - normal, index, name="detection_limit")

    def contributions(self, sample: Any) -> pd.DataFrame:
        """Find the variables at fault in one row, by reconstruction-based contributions.

        Parameters
        ----------
        sample : label
            The row's label in `rows`, or its name. Of several rows, the first is taken.

        Returns
        -------
        DataFrame
            For each variable, largest `contribution` first: its `value`, the value `expected`
            from the others, and their difference, `deviation`, all in original units.
            `contribution` is the squared deviation in standard deviations of that prediction.
        """
        table = build_contribution_table(self.model, self._read_row(sample))
        return OriginalVariables(self.model.preprocessor).collapse_contributions(table)

    def build_alarm_table(self) -> pd.DataFrame:
        """`alarms` as a pandas frame."""
        episodes, variables = self.scan.tracker.episodes, self.model.variables
        return pd.DataFrame(
            {
                "start": [episode.start_label.label for episode in episodes],
                "end": [episode.end_label.label for episode in episodes],
                "variable": pd.array([variables[item.variable] for item in episodes], "str"),
                "row_count": np.array([item.end - item.start + 1 for item in episodes], np.int64),
            }
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        alarms = self.build_alarm_table()
        alarms.index = pd.RangeIndex(1, len(alarms) + 1, name="alarm")
        tables = {"alarms": alarms, "detection_limits": self.detection_limits.to_frame()}
        return tables if self.batches is None else tables | {"batches": self.batches}

    def row_tables(self, rows: slice) -> dict[str, pd.DataFrame]:
        return {"rows": self.scan.spool.read(rows)}

    def _read_row(self, sample: Any) -> Array:
        if not self.source.repeatable:
            raise PcakitError(
                "The rows were not kept, and this iterable can be read only once.",
                hint="Pass the batch that holds the row to monitor, and ask that result.",
            )
        for tile in iter_tiles(self.source):
            for labels in (tile.build_index(), tile.build_name_index()):
                if (row := _find_label(labels, sample)) is not None:
                    return tile.block.take_rows(slice(row, row + 1)).to_numpy()[0]
        raise PcakitError(f"There is no row {sample!r}. Use a label from the index of rows.")


def _find_label(labels: pd.Index, sample: Any) -> int | None:
    try:
        matches = np.arange(len(labels))[labels.get_loc(sample)]
    except (KeyError, TypeError, pd.errors.InvalidIndexError):
        return None
    return int(np.ravel(matches)[0]) if np.size(matches) else None
