"""The calculation of a PCA, worked step by step on a small table."""

from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from pcakit.adapters.opening import open_source
from pcakit.analyses.analyze import analyze_linear_source
from pcakit.analyses.explanation.steps import Step, WorkedExample, format_number
from pcakit.analyses.pca.analysis import Analysis
from pcakit.analyses.result import Result
from pcakit.fitting.fit import parse_options
from pcakit.models.pca import Model
from pcakit.options import EXPLAIN
from pcakit.options.keywords import ExplainKeywords
from pcakit.reports import notebook
from pcakit.reports.content import Block, Figure, Section, Table, Text
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, escape_control_codes

MAX_VARIABLES = 500
MAX_CELLS = 5_000_000
MAX_DISPLAYED_ROWS, MAX_DISPLAYED_COLUMNS = 20, 10


class Explanation(Result):
    """What `explain` returns.

    Attributes
    ----------
    steps : list of Step
        Each has a `title`, a `text` and possibly a `table`.
    analysis : Analysis
        The analysis whose numbers the steps show.
    """

    subcommand = "explain"

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis.options, list(analysis.input_paths), analysis.array_arguments)
        self.analysis = analysis
        self.steps: list[Step] = WorkedExample(analysis).build_steps()

    @property
    def model(self) -> Model:
        return self.analysis.model

    @property
    def method_name(self) -> str:
        return "Worked PCA"

    @property
    def summary(self) -> str:
        return self.analysis.summary

    @property
    def findings(self) -> list[str]:
        return self.analysis.findings[:1]

    @property
    def notes(self) -> list[Note]:
        return self.analysis.decisions

    @cached_property
    def methods(self) -> str:
        return f"Each step of a principal component analysis was worked. To repeat: {self.command}"

    @property
    def row_count(self) -> int:
        return self.analysis.row_count

    def tables(self) -> dict[str, pd.DataFrame]:
        return self._select_tables(per_sample=False)

    def row_tables(self, rows: slice) -> dict[str, pd.DataFrame]:
        tables = self._select_tables(per_sample=True)
        return {name: table.iloc[rows] for name, table in tables.items()}

    def _select_tables(self, per_sample: bool) -> dict[str, pd.DataFrame]:
        return {
            f"step_{number}": step.table
            for number, step in enumerate(self.steps, 1)
            if step.table is not None and step.is_per_sample == per_sample
        }

    def build_sections(self) -> list[Section]:
        sections = []
        for number, step in enumerate(self.steps, 1):
            blocks: list[Block] = [Text(step.text)]
            if step.table is not None:
                blocks.append(Table(step.table, default_format=".5g"))
            if step is self.steps[-1]:
                blocks.append(Figure("projection", self.analysis.plot.charts.build_projection))
            sections.append(Section(f"{number}. {step.title}", blocks))
        return sections

    def plot(self, ax: Any = None) -> Any:
        """Draw the points, the components and the projection onto PC1."""
        return self.analysis.plot.projection(ax=ax)

    def __repr__(self) -> str:
        parts = []
        for number, step in enumerate(self.steps, 1):
            parts.append(f"{number}. {step.title}\n{escape_control_codes(step.text)}")
            if step.table is not None:
                parts.append(_format_table(step.table))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        parts = []
        for number, step in enumerate(self.steps, 1):
            parts += [notebook.render_element("h4", f"{number}. {step.title}")]
            parts += [notebook.render_element("p", step.text)]
            parts += [] if step.table is None else [notebook.render_table(step.table)]
        return notebook.render_fragment(parts)


def _format_table(table: pd.DataFrame) -> str:
    escaped = table.rename(index=escape_control_codes, columns=escape_control_codes)
    return escaped.rename_axis(None).to_string(
        float_format=format_number, max_rows=MAX_DISPLAYED_ROWS, max_cols=MAX_DISPLAYED_COLUMNS
    )


def explain(
    data: Any, *, scale: str | None = None, **options: Unpack[ExplainKeywords]
) -> Explanation:
    """Work through each step of the PCA of a small table.

    Parameters
    ----------
    data : array, frame or path
        A row for each sample.
    scale : {"standard", "center", "none", "pareto", "range"}, optional
        Default: "standard".
    **options
        The options of `fit` that read and prepare the table.

    Returns
    -------
    Explanation
    """
    keywords: dict[str, Any] = {"scale": scale, **options}
    parsed, weights = parse_options(EXPLAIN, keywords, keywords.pop("sample_weight", None))
    source = open_source(data, parsed, weights, whole=True)
    analysis = analyze_linear_source(
        source, parsed, data, ("sample_weight",) * (weights is not None)
    )
    model, row_count = analysis.fitted.model, analysis.fitted.prepared.source.n_rows or np.inf
    variable_count = len(model.weights)
    if (
        variable_count > MAX_VARIABLES
        or row_count * variable_count > MAX_CELLS
        or not model.complete
    ):
        raise PcakitError(
            f"explain shows every table in full, and {variable_count:,} variables of "
            f"{model.n_samples:,.0f} samples are too many to follow.",
            hint="Choose a few with {columns}, or use analyze.",
        )
    return Explanation(analysis)
