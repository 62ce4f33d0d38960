"""The JSON that the page's scripts read: its charts, and the samples that a reader can find."""

import base64
import json
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pcakit.charts.chart import Chart, Drawing, Points
from pcakit.charts.coloring import format_level
from pcakit.charts.palette import DARK_COLORS
from pcakit.charts.renderers import label_placement
from pcakit.charts.renderers.plotly_figure import LABEL_STYLE, build_figure
from pcakit.charts.renderers.plotly_traces import Json, escape_text
from pcakit.charts.scores import MapViews
from pcakit.charts.style import SampleStyle
from pcakit.charts.text import replace_unprintable, truncate_names
from pcakit.reports.content import Figure, SampleDetails
from pcakit.runtime.arrays import Array

MAX_VIEW_BYTES = 1_500_000  # beyond this, the sample map offers no further colouring
# Beyond either limit, only the samples that are drawn as points can be found.
MAX_SEARCHABLE_SAMPLES = 500_000
MAX_JSON_BYTES = 3_800_000  # with plotly.js and the images, the page stays under 10 MB
MIN_BYTES_PER_SAMPLE = 35  # a short name and a few numbers; spares an attempt that cannot fit
MAX_VALUE_CELLS = 5_000_000
MAX_NAME_CHARACTERS = 300_000  # of all samples together, though each name may have 24
POOLED_KEYS = ("hovertext", "colorscale", "text")


class PageData:
    """Charts are stored by the name of their figure, or of a view of it. An array or a list of
    names that recurs is stored once, in a pool."""

    def __init__(self, figures: Sequence[Figure], samples: SampleDetails | None) -> None:
        self.drawings = {figure.name: figure.build() for figure in figures}
        self.axes: dict[str, list[tuple[int, str]]] = {}  # the choices of each figure with views
        self.colorings: dict[str, list[str]] = {}
        self._samples = samples
        self._charts: dict[str, tuple[Drawing, str]] = {}
        self._pool: dict[str, int] = {}
        self._byte_count = 0
        for figure in figures:
            if figure.views:
                self._add_views(figure.name, figure.views())
            else:
                self._add_chart(figure.name, self.drawings[figure.name])

    def to_json(self, is_size_limited: bool) -> str:
        """Safe inside a script element. Whoever asks for the values accepts a large page."""
        count = self._samples.count if self._samples else 0
        is_limited = is_size_limited and not (self._samples and self._samples.get_values)
        spare_bytes = MAX_JSON_BYTES - self._byte_count
        if count <= (spare_bytes // MIN_BYTES_PER_SAMPLE if is_limited else MAX_SEARCHABLE_SAMPLES):
            chart_pool = dict(self._pool)
            text = self._serialize(np.arange(count))
            if not is_limited or len(text.encode()) <= MAX_JSON_BYTES:
                return text
            self._pool = chart_pool
        return self._serialize(self._find_drawn_rows())

    def _serialize(self, rows: Array) -> str:
        """`rows` are the samples that a reader can find."""
        settings = {
            "darkColors": DARK_COLORS,
            "labelStyle": LABEL_STYLE,
            "labelDistances": label_placement.DISTANCES,
            "labelDirectionCount": label_placement.DIRECTION_COUNT,
        }
        positions = {
            name: self._get_positions(chart, rows) for name, (chart, _) in self._charts.items()
        }
        charts = ",".join(f"{_dump_json(name)}:{text}" for name, (_, text) in self._charts.items())
        parts = {"settings": settings, "positions": positions, "samples": self._build_samples(rows)}
        members = _dump_json(parts, self._encode_array)[1:-1]
        text = f'{{{members},"charts":{{{charts}}},"pool":[{",".join(self._pool)}]}}'
        return text.replace("<", "\\u003c")

    def _add_views(self, name: str, views: MapViews) -> None:
        """Every view is built here, so that the page only selects one."""
        self.axes[name] = [(index, views.maps.titles[index]) for index in views.components]
        self.colorings[name], start = [], self._byte_count
        for index, coloring in enumerate(views.colorings):
            if self._byte_count - start > MAX_VIEW_BYTES:
                break
            self.colorings[name].append(coloring.title if coloring else "nothing")
            for x, y in combinations(views.components, 2):
                chart = views.maps.build_map((x, y), SampleStyle(coloring))
                self._add_chart(f"{name} {x} {y} {index}", chart)

    def _add_chart(self, name: str, drawing: Drawing) -> None:
        figure: Json = build_figure(drawing) | {"caption": replace_unprintable(drawing.caption)}
        for trace in figure["data"]:
            trace |= {key: self._add_to_pool(trace[key]) for key in POOLED_KEYS if key in trace}
        text = _dump_json(figure, self._encode_array)
        self._charts[name] = drawing, text
        self._byte_count += len(text.encode())

    def _find_drawn_rows(self) -> Array:
        charts = (chart for drawing, _ in self._charts.values() for chart in _get_charts(drawing))
        marks = (mark for chart in charts for mark in chart.get_marks(Points))
        drawn = [mark.rows for mark in marks if mark.rows is not None]
        return np.unique(np.concatenate([np.empty(0, np.intp), *drawn]))

    def _get_positions(self, drawing: Drawing, searchable_rows: Array) -> list[Json]:
        """For each dense panel, the coordinates of the searchable samples."""
        panels = []
        for index, chart in enumerate(_get_charts(drawing)):
            if (positions := chart.sample_positions) and self._samples:
                rows = searchable_rows[searchable_rows < len(positions.columns[0])]
                codes = positions.group_codes
                panel: Json = {"panel": str(index + 1) if index else ""}
                panel["columns"] = [column[rows] for column in positions.columns]
                panel["groups"] = [escape_text(group) for group in positions.groups]
                panels.append(panel | {"codes": None if codes is None else codes[rows]})
        return panels

    def _build_samples(self, rows: Array) -> Json | None:
        if self._samples is None or not len(rows):
            return None
        table = self._samples.get_table(rows)
        max_length = min(max(MAX_NAME_CHARACTERS // len(rows), 24), 300)
        samples: Json = {
            "count": self._samples.count,
            "rows": rows if len(rows) < self._samples.count else None,
            "names": truncate_names(table.index.tolist(), max_length),
            "columns": [_encode_column(name, column) for name, column in table.items()],
        }
        if get_values := self._samples.get_values:
            variable_count = get_values(rows[:1]).shape[1]
            values = get_values(rows[: max(MAX_VALUE_CELLS // variable_count, 1)])
            samples["data"] = self._encode_values(values)
        return samples

    def _encode_values(self, values: pd.DataFrame) -> Json:
        """The numeric columns are one matrix, in full precision: there may be many thousands."""
        is_numeric = np.array([dtype.kind in "iuf" for dtype in values.dtypes], bool)
        numbers = np.full(values.shape, np.nan)
        numbers[:, is_numeric] = values.loc[:, is_numeric].to_numpy(float, na_value=np.nan)
        text_indices = np.flatnonzero(~is_numeric).tolist()
        return {
            "variables": truncate_names(values.columns, 300),
            "numbers": self._add_to_pool(_pack_array(numbers, "f8")),
            "texts": {index: _encode_column("", values.iloc[:, index]) for index in text_indices},
        }

    def _encode_array(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        return self._add_to_pool(_pack_array(value, _choose_dtype(value)))

    def _add_to_pool(self, value: Any) -> Json:
        text = _dump_json(value)
        if text not in self._pool:
            self._pool[text] = len(self._pool)
            self._byte_count += len(text.encode())
        return {"pooled": self._pool[text]}


def _get_charts(drawing: Drawing) -> list[Chart]:
    return [drawing] if isinstance(drawing, Chart) else drawing.charts


def _encode_column(name: Any, column: pd.Series) -> Json:
    """Floats as an array; anything else as codes into its distinct texts, with 0 for missing."""
    if column.dtype.kind == "f":
        return {
            "name": replace_unprintable(name),
            "values": column.to_numpy(float, na_value=np.nan),
        }
    codes, levels = pd.factorize(column)
    texts = truncate_names(
        map(format_level, levels), max(MAX_NAME_CHARACTERS // (len(levels) + 1), 24)
    )
    return {"name": replace_unprintable(name), "codes": codes + 1, "levels": ["", *texts]}


def _choose_dtype(values: Array) -> str:
    """The smallest type at which no difference is visible."""
    if values.dtype.kind in "iu" and values.min(initial=0) >= 0:
        return f"u{min(np.min_scalar_type(values.max(initial=0)).itemsize, 4)}"
    finite = values[np.isfinite(values)]
    largest = float(np.abs(finite).max(initial=0))
    return "f4" if 1e-30 < largest < 1e30 and np.ptp(finite) > 1e-3 * largest else "f8"


def _pack_array(values: Array, dtype: str) -> Json:
    encoded = base64.b64encode(values.astype(f"<{dtype}").tobytes()).decode()
    return {"dtype": dtype, "shape": values.shape, "base64": encoded}


def _dump_json(value: Any, default: Any = None) -> str:
    return json.dumps(
        value, default=default, separators=(",", ":"), ensure_ascii=False, allow_nan=False
    )
