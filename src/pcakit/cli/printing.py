"""Results go to standard output, as text or JSON; notes go to standard error."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcakit.runtime.notes import Note, escape_control_codes, format_count

if TYPE_CHECKING:
    from pcakit.reports.output.scoring import Scorer

MAX_PRINTED_COMPONENTS = 20
MODEL_ATTRIBUTES = ("n_samples", "n_components", "rank", "variables", "eigenvalues", "explained")


def print_message(text: str) -> None:
    sys.stdout.flush()  # keeps the order in a shared log, and reports a full disk first
    print(escape_control_codes(text), file=sys.stderr)


def print_result(result: Any, output_directory: Path, as_json: bool) -> None:
    if not as_json:
        from pcakit.reports.terminal import print_report

        print_report(result.build_report())
        return
    _print_json(
        {
            **_summarize_model(result.model),
            **{name: _to_records(table) for name, table in result.tables().items()},
            "findings": result.findings,
            "methods": result.methods,
            "notes": _print_notes(result.notes),
            "folder": str(output_directory),
        }
    )


def print_model(model: Any, as_json: bool) -> None:
    """With no Rich and no pandas, which would take longer to load than a small fit takes."""
    rows = format_count(getattr(model, "row_count", model.n_samples), "row")
    print_message(f"Read {rows} × {format_count(len(model.variables), 'variable')}.")
    notes = _print_notes(model.notes)
    if as_json:
        _print_json({**_summarize_model(model), "notes": notes})
        return
    print(f"{'component':<10}{'eigenvalue':>14}{'proportion':>12}{'cumulative':>12}")
    table = list(zip(model.eigenvalues, model.explained, model.explained.cumsum(), strict=True))
    for number, (eigenvalue, share, cumulative) in enumerate(table[:MAX_PRINTED_COMPONENTS], 1):
        print(f"{f'PC{number}':<10}{eigenvalue:>14.6g}{share:>12.1%}{cumulative:>12.1%}")
    if len(table) > MAX_PRINTED_COMPONENTS:
        print(f"and {len(table) - MAX_PRINTED_COMPONENTS:,} more")


def print_saved(path: Path, model: Any, page_path: Path | None = None) -> None:
    if getattr(model, "holds_training_rows", False):
        print_message(
            "Note: A kernel model holds its training rows, so share it only as you would the data."
        )
    print_message(f"Wrote {path}. Open {page_path}" if page_path else f"Wrote {path}")


def print_scoring(scorer: "Scorer", output_path: Path | None, as_json: bool) -> None:
    notes = _print_notes(scorer.notes)
    print_message(f"{scorer.summary} Wrote {output_path}" if output_path else scorer.summary)
    if as_json:
        summary = {"n_samples": scorer.row_count, "flagged": scorer.flag_counts}
        _print_json({**summary, "notes": notes, "output": str(output_path)})


def print_explanation(explanation: Any, as_json: bool) -> None:
    if not as_json:
        from pcakit.reports.terminal import print_report

        print_report(explanation.build_report())
        return
    steps = [
        {
            "title": step.title,
            "text": step.text,
            "table": None if step.table is None else _to_records(step.table),
        }
        for step in explanation.steps
    ]
    _print_json({"steps": steps})


def _print_notes(notes: Iterable[Note]) -> list[str]:
    """Print the notes with their advice as flags, and return them so."""
    texts = [note.render("flags") for note in notes]
    for text in texts:
        print_message(text)
    return texts


def _summarize_model(model: Any) -> dict[str, Any]:
    """Whichever attributes this kind of model has."""
    summary = {name: getattr(model, name) for name in MODEL_ATTRIBUTES if hasattr(model, name)}
    if hasattr(model, "convergence"):
        summary["convergence"] = vars(model.convergence)
    return summary


def _to_records(table: Any) -> list[dict[str, Any]]:
    is_labelled = table.index.name or table.index.dtype.kind != "i"
    flat = table.reset_index(allow_duplicates=True) if is_labelled else table
    is_finite = flat.notna() & ~flat.isin([float("inf"), float("-inf")])
    return flat.astype(object).where(is_finite, None).to_dict("records")


def _print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, default=_to_json_value))


def _to_json_value(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
