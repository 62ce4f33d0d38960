"""results.xlsx: a sheet for each table, with numbers as numbers and native charts."""

import io
import math
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

from pcakit.charts.chart import Chart
from pcakit.charts.palette import DIVERGING
from pcakit.reports.content import Report, Reportable
from pcakit.reports.workbook_charts import add_charts, write_text

# Excel holds more, but writing it would take many times as long as the analysis.
MAX_ROWS, MAX_CELLS = 10_000, 200_000
FIRST_SHEETS = ("variance", "weights", "loadings", "scores", "outliers")
CSV_ONLY_SUFFIXES = ("_cos2", "_contributions")
SHADED_TABLES = ("weights", "loadings", "correlations")
PERCENT_COLUMNS = ("proportion", "cumulative", "share")


def write_workbook(result: Reportable, report: Report, path: Path) -> None:
    file = io.BytesIO()
    writer = _WorkbookWriter(file)
    row_tables = next(iter(result.iter_row_tables(MAX_ROWS)), {})
    tables = result.tables() | row_tables
    omissions = []
    for name in sorted(tables, key=lambda name: (*FIRST_SHEETS, name).index(name)):
        frame = tables[name]
        row_count = result.row_count if name in row_tables else len(frame)
        column_count = frame.shape[1]
        if name.endswith(CSV_ONLY_SUFFIXES):
            omissions.append(f"The table {name} is in {name}.csv only.")
        elif max(row_count, column_count) > MAX_ROWS or row_count * column_count > MAX_CELLS:
            omissions.append(
                f"The table {name} ({row_count:,} × {column_count:,}) is too long for this "
                f"workbook, whose sheets hold up to {MAX_ROWS:,} rows and {MAX_CELLS:,} cells. "
                f"All of it is in {name}.csv."
            )
            write_text(writer.add_sheet(name), 0, 0, omissions[-1])
        else:
            writer.add_table(name, frame, "sample" if name in row_tables else "")
    drawings = [figure.build() for figure in report.figures if figure.in_workbook]
    if charts := [drawing for drawing in drawings if isinstance(drawing, Chart)]:
        add_charts(writer.workbook, charts)
    writer.add_notes(report, omissions)
    writer.workbook.close()
    path.write_bytes(file.getvalue())


class _WorkbookWriter:
    def __init__(self, file: io.BytesIO) -> None:
        self.workbook = xlsxwriter.Workbook(file, {"in_memory": True})
        heading_style = {"bold": True, "bottom": 1, "bg_color": "#eff3f6"}
        self.heading = self.workbook.add_format(heading_style)
        self.number_heading = self.workbook.add_format(heading_style | {"align": "right"})
        self.percent = self.workbook.add_format({"num_format": "0.0%"})
        self.fixed = self.workbook.add_format({"num_format": "#,##0.0000"})
        self.scientific = self.workbook.add_format({"num_format": "0.000E+00"})

    def add_sheet(self, name: str) -> Any:
        return self.workbook.add_worksheet(name[:31])

    def add_table(self, name: str, frame: pd.DataFrame, index_name: str) -> None:
        sheet, index = self.add_sheet(name), frame.index
        has_labels = index_name or index.name or index.nlevels > 1 or index.dtype.kind != "i"
        label_columns = [
            (title or index_name, index.get_level_values(level))
            for level, title in enumerate(index.names if has_labels else ())
        ]
        label_count = len(label_columns)
        for column, (title, values) in enumerate([*label_columns, *frame.items()]):
            is_numeric = values.dtype.kind in "iufb" and column >= label_count
            write_text(sheet, 0, column, title, self.number_heading if is_numeric else self.heading)
            cells = values.tolist()
            max_length = 11 if is_numeric else max((len(str(cell)) for cell in cells), default=0)
            sheet.set_column(column, column, min(max(max_length, len(str(title))) + 2, 50))
            style = self._choose_number_format(title, values) if values.dtype.kind == "f" else None
            for row, cell in enumerate(cells, 1):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif (
                    isinstance(cell, float | int)
                    and math.isfinite(cell)
                    and _is_exact_in_excel(cell)
                ):
                    sheet.write_number(row, column, cell, style)
                elif pd.isna(cell) is not True:
                    write_text(sheet, row, column, cell)
        sheet.freeze_panes(1, label_count)
        limit = 0.0
        if any(word in name for word in SHADED_TABLES):
            limit = float(frame.select_dtypes("number").abs().max().max())
        if limit > 0:
            scale: dict[str, Any] = {"type": "3_color_scale"}
            stops = zip(("min", "mid", "max"), (-limit, 0, limit), DIVERGING[1:4], strict=True)
            for stop, value, color in stops:
                scale |= {f"{stop}_type": "num", f"{stop}_value": value, f"{stop}_color": color}
            sheet.conditional_format(
                1, label_count, len(frame), label_count + frame.shape[1] - 1, scale
            )

    def _choose_number_format(self, title: Any, values: Any) -> Any:
        if title in PERCENT_COLUMNS:
            return self.percent
        largest = pd.Series(values).abs().max()
        is_p_value = str(title).startswith("p_")
        return self.fixed if 0.01 <= largest < 1e6 and not is_p_value else self.scientific

    def add_notes(self, report: Report, omissions: list[str]) -> None:
        lines = [("title", report.title), ("summary", report.summary)]
        lines += [("finding", finding) for finding in report.findings]
        lines += [(note.kind, note.render(report.syntax)) for note in report.notes]
        lines += [("workbook", note) for note in omissions]
        lines += [("methods", report.methods), ("command", report.command)]
        sheet = self.add_sheet("notes")
        wrapped = self.workbook.add_format({"text_wrap": True, "valign": "top"})
        for row, line in enumerate([("kind", "note"), *lines]):
            sheet.set_row(row, min(15 * (len(line[1]) // 110 + 1), 400))  # to fit the wrapped text
            for column, text in enumerate(line):
                write_text(sheet, row, column, text, wrapped if row else self.heading)
        sheet.set_column(0, 0, 12)
        sheet.set_column(1, 1, 120)
        sheet.freeze_panes(1, 0)


def _is_exact_in_excel(number: float) -> bool:
    """Excel keeps 15 digits, which would change a longer identifier."""
    return isinstance(number, float) or abs(number) < 10**15
