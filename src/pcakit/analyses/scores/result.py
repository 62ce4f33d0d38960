"""The results that follow from the samples' scores, whichever method computed them."""

import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from pcakit.analyses.result import Result
from pcakit.analyses.scores.imputation import UnmeasuredCells
from pcakit.analyses.scores.original_variables import OriginalVariables
from pcakit.diagnostics.associations import Associations, compute_associations, convert_to_numbers
from pcakit.diagnostics.samples import Samples
from pcakit.models.notebook import build_variance_table
from pcakit.models.pca import get_component_names
from pcakit.options import Options
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names
from pcakit.schema.table import Table

if TYPE_CHECKING:
    from pcakit.diagnostics.clusters import Clusters
    from pcakit.fitting.kernel.fit import KernelFit
    from pcakit.fitting.pca import PcaFit

ALL_ROWS = slice(None)
MAX_SAVED_CELLS = 1_000_000  # rows of imputed_cells.csv


class ScoreResult[Fit: "PcaFit | KernelFit"](Result):
    """Each table is computed on first use. `group` is the name of a metadata column."""

    subcommand = "analyze"

    def __init__(
        self,
        fitted: Fit,
        options: Options,
        data: Any = None,
        array_arguments: Sequence[str] = (),
        group: str | None = None,
    ) -> None:
        super().__init__(options, data, array_arguments)
        self.fitted, self.group = fitted, group
        self.n_components: int = fitted.model.n_components

    @property
    @abstractmethod
    def samples(self) -> Samples:
        """Each sample's name, metadata and scores on the leading components."""

    @property
    @abstractmethod
    def leading_count(self) -> int:
        """The number of components that have scores: the kept ones and the next few."""

    @abstractmethod
    def compute_correlations(self, components: Sequence[int]) -> Array:
        """Correlate each variable with the given leading components, which count from 0."""

    @abstractmethod
    def _plot_scores(self, **keywords: Any) -> Any:
        """Draw the sample map, for `Clusters.plot`."""

    @property
    def has_rows(self) -> bool:
        """False for a matrix, and for an iterable that was read once and too large to keep."""
        return self.fitted.prepared.source.repeatable and not self.options.matrix_sample_count

    @property
    def row_count(self) -> int:
        return self.samples.count if self.has_rows else 0

    @property
    def labels(self) -> Table:
        """What the input said about its columns: units, positions and roles."""
        return self.fitted.prepared.source.labels

    @property
    def output_samples(self) -> Samples:
        """`samples`, with the scores in the units that results show."""
        return self.samples

    @cached_property
    def variance(self) -> pd.DataFrame:
        """Each computed component's eigenvalue and share of the variance, kept or not."""
        return build_variance_table(self.fitted.model.spectrum, self.fitted.model.total_variance)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Samples × kept components."""
        return self.get_scores(ALL_ROWS)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """The correlation of each variable with each kept component."""
        return self._label_variables(self.compute_correlations(range(self.n_components)))

    @property
    def metadata(self) -> pd.DataFrame:
        """The columns that were not analysed."""
        return self.samples.metadata

    @cached_property
    def original_variables(self) -> OriginalVariables:
        return OriginalVariables(self.fitted.prepared.preprocessor)

    @property
    def units(self) -> Mapping[str, str]:
        """The units that were read, by variable, unless preprocessing changed them for good."""
        return self.labels.units if self.original_variables.are_restored else {}

    @cached_property
    def unmeasured_cells(self) -> UnmeasuredCells:
        return UnmeasuredCells(self.fitted.prepared, self.original_variables, self.samples)

    @cached_property
    def imputed_cells(self) -> pd.DataFrame:
        """A row for each cell that was not measured: `sample`, `variable`, `value`, `reason`."""
        return self.unmeasured_cells.build_table()

    @cached_property
    def imputed_counts(self) -> pd.DataFrame:
        """Each variable's number of cells that were missing or below a limit, if it has any."""
        return self.unmeasured_cells.count_by_variable()

    @cached_property
    def groups(self) -> pd.Series | None:
        """Each sample's label in `group`."""
        if self.group is None:
            return None
        return self.get_column(self.group).set_axis(self.samples.index)

    @cached_property
    def has_discrete_groups(self) -> bool:
        """Whether `group` holds labels, as opposed to a measurement or a time."""
        if self.group is None:
            return False
        return convert_to_numbers(self.get_column(self.group), is_group=True) is None

    @property
    def group_phrase(self) -> str:
        """'groups of species', or only 'groups' if the column's name says no more."""
        is_generic = str(self.group).casefold() in ("group", "groups")
        return "groups" if is_generic else f"groups of {self.group}"

    def get_column(self, name: str) -> pd.Series:
        """Return a metadata column with a default index. The sample names can be the group."""
        if name in self.samples.columns:
            return self.samples.get_column(name)
        if name == self.group:
            return pd.Series(self.samples.names[:], name=name)
        known = format_names(list(self.samples.columns))
        raise PcakitError(
            f"There is no metadata column {name!r}. Give "
            f"{f'one of {known}, or ' if known else ''}a value for each sample."
        )

    @cached_property
    def private_columns(self) -> set[str]:
        """Excluded columns of anything but numbers. No file shows their values unasked."""
        names = set(self.labels.excluded) & set(self.samples.columns) - {self.group}
        return {name for name in names if self.samples.columns[name].dtype.kind not in "iuf"}

    @cached_property
    def _associations(self) -> Associations:
        options = self.options
        analysed = {options.sample_weight, options.center_by, *self.labels.categorical}
        return compute_associations(
            self.output_samples,
            self.group,
            analysed - {self.group},
            is_frequency=options.weight_kind == "frequency",
        )

    @property
    def associations(self) -> pd.DataFrame:
        """Each metadata column against each leading component, kept or not."""
        return self._associations.table

    @property
    def categories(self) -> pd.DataFrame:
        """Each category's mean score on each leading component, with its v-test."""
        return self._associations.categories

    def cluster(self, n_clusters: int | str = "auto", method: str = "auto") -> "Clusters":
        """Cluster the samples by their scores on the kept components.

        Parameters
        ----------
        n_clusters : int or "auto"
            With "auto", the count that has the best silhouette.
        method : {"auto", "kmeans", "ward"}
            With "auto", the method that has the best silhouette.

        Returns
        -------
        Clusters
        """
        from pcakit.diagnostics.clusters import find_clusters

        return find_clusters(
            self.fitted.prepared.source,
            self.output_samples,
            self.n_components,
            self.groups,
            self.options,
            self._plot_scores,
            n_clusters,
            method,
        )

    @cached_property
    def clusters(self) -> "Clusters | None":
        """The result of the option `clusters`."""
        return self.cluster(self.options.clusters) if self.options.clusters else None

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        report: bool = True,
        figures: str = "png",
        overwrite: bool = False,
        include_data: bool = False,
    ) -> None:
        """As `Result.save`. With `include_data`, the report also holds the table's values."""
        result = self
        if include_data and not self.options.include_data:
            if not (report and self.has_rows):
                raise PcakitError("include_data has no effect without a report of samples.")
            result = copy(self)
            result.options = replace(self.options, include_data=True)
            for name in ("plot", "methods"):  # cached, and dependent on the options
                vars(result).pop(name, None)
        Result.save(result, folder, report=report, figures=figures, overwrite=overwrite)

    def get_scores(self, rows: slice) -> pd.DataFrame:
        """Return the given rows of `scores`."""
        return self._label_samples(self.output_samples.scores[rows, : self.n_components], rows)

    def row_tables(self, rows: slice) -> dict[str, pd.DataFrame]:
        index = self.samples.get_file_index(rows)
        return {name: table.set_axis(index) for name, table in self._build_row_tables(rows).items()}

    def _build_row_tables(self, rows: slice) -> dict[str, pd.DataFrame]:
        tables = {"scores": self.get_scores(rows)}
        if self.clusters:
            tables["clusters"] = self.clusters.labels.iloc[rows].to_frame()
        return tables

    def _build_sample_tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "associations": self.associations.set_index("column"),
            "categories": self.categories.set_index("column").drop(
                self.private_columns, errors="ignore"
            ),
        }
        tables["imputed_counts"] = self.imputed_counts
        if 0 < self.imputed_counts.to_numpy().sum() <= MAX_SAVED_CELLS:
            tables["imputed_cells"] = self.imputed_cells.set_index("sample")
        if self.clusters:
            tables["cluster_markers"] = self.clusters.markers
        return tables

    @cached_property
    def _variable_index(self) -> pd.Index:
        return pd.Index(self.fitted.model.variables, name="variable")

    def _label_variables(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, self._variable_index, get_component_names(values.shape[1]))

    def _label_samples(self, values: Array, rows: slice) -> pd.DataFrame:
        return pd.DataFrame(
            values, self.samples.get_index(rows), get_component_names(values.shape[1])
        )
