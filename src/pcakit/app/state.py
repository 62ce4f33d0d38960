"""The session as JSON for the page."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pcakit.app.controls import DECLARATIONS, is_allowed
from pcakit.app.history import ROLE_OPTIONS
from pcakit.app.jobs import Job
from pcakit.app.session import FitJobs, Session
from pcakit.app.tasks import Scores
from pcakit.options import get_defaults
from pcakit.runtime.advice import Advice
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note
from pcakit.schema.table import ColumnRole

type Json = dict[str, Any]

MAX_NOTICES = 30  # the report lists the rest


def describe_session(session: Session) -> Json:
    with session.lock:
        pending = session.list_pending_jobs()
        progress = pending[0].progress if pending else None
        state: Json = {
            "canUndo": session.history.get_step(-1) is not None,
            "canRedo": session.history.get_step(1) is not None,
            "isBusy": bool(pending),
            "progress": progress and progress._asdict(),
        }
        if session.jobs:
            state |= _describe_fit(session.jobs)
        if session.scoring and session.scoring not in pending:
            state["scoring"] = _describe_scoring(session.scoring)
    for notice in (*state.get("notices", ()), *state.get("scoring", {}).get("notices", ())):
        notice["text"] = _remove_directories(notice["text"], session.temporary_directory)
    return state


def _describe_fit(jobs: FitJobs) -> Json:
    keywords, preview = jobs.data.keywords, jobs.preview.value
    defaults = get_defaults(keywords) | {"n_components": "auto"}
    state = {
        "fileName": jobs.data.path.name,
        "keywords": {name: _describe_value(name, value) for name, value in keywords.items()},
        "defaults": {name: str(defaults[name] or "") for name in DECLARATIONS},
        "table": preview
        and {
            "id": jobs.preview.id,
            "sheets": preview.sheets,
            "roles": list(ROLE_OPTIONS),
            "columns": [
                _describe_column(column, keywords.get("group")) for column in preview.columns
            ],
        },
    }
    if not jobs.fit.done.is_set():
        return state
    fit = None if jobs.fit.is_cancelled else jobs.fit.value
    if fit is None:
        return state | {"notices": [_describe_failure(jobs.fit)]}
    result = {"id": jobs.fit.id, "command": fit.command, "python": fit.python_code}
    return state | {"notices": _describe_notes(fit.notes), "result": result}


def _describe_value(name: str, value: Any) -> Any:
    return Path(value).name if DECLARATIONS[name].takes_path else value


def _describe_column(column: ColumnRole, group: str | None) -> Json:
    role = column.role if column.role in ROLE_OPTIONS else "set aside"
    return {
        "name": column.name,
        "role": "group" if column.name == group else role,
        "reason": column.reason,
        "examples": column.examples,
    }


def _describe_scoring(job: Job[Scores]) -> Json:
    scores = None if job.is_cancelled else job.value
    if scores is None:
        return {"notices": [_describe_failure(job)]}
    return {
        "notices": _describe_notes(scores.notes),
        "summary": scores.summary,
        "headings": scores.preview.columns,
        "rows": scores.preview.rows(),
    }


def _describe_notes(notes: Iterable[Note]) -> list[Json]:
    """The cautions, and then the other notes that offer a remedy."""
    selected = [note for note in notes if note.kind == "caution" or note.remedies]
    selected.sort(key=lambda note: note.kind != "caution")
    return [
        _describe_notice(
            "caution" if note.kind == "caution" else "note", note.statement, note.advice
        )
        for note in selected[:MAX_NOTICES]
    ]


def _describe_failure(job: Job[Any]) -> Json:
    if job.is_cancelled:
        remedy = {"label": "Run it again", "keywords": {}}
        return {"kind": "note", "text": "The work was cancelled.", "remedies": [remedy]}
    if isinstance(job.error, PcakitError):
        return _describe_notice("stop", job.error.render_cause("labels"), job.error.advice)
    return _describe_notice(
        "stop", f"An unexpected error stopped the work: {job.error!r}", Advice()
    )


def _describe_notice(kind: str, text: str, advice: Advice) -> Json:
    return {
        "kind": kind,
        "text": Advice(advice.hint).append_to(text, "labels"),
        "remedies": [
            {"label": remedy.render("labels").removesuffix("."), "keywords": remedy}
            for remedy in advice.remedies
            if all(is_allowed(name, value) for name, value in remedy.items())
        ],
    }


def _remove_directories(text: str, temporary_directory: Path) -> str:
    """The user knows an upload by its name, not by the directory that it was stored in."""
    separator = re.escape(os.sep)
    return re.sub(f"{re.escape(str(temporary_directory))}{separator}\\w+{separator}", "", text)
