"""The state of the app. It lives in the server, so that a reload loses nothing."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pcakit.app.controls import merge_keywords
from pcakit.app.history import History, Input, Step, assign_role
from pcakit.app.jobs import Job, Worker
from pcakit.app.tasks import (
    Fit,
    Scores,
    TablePreview,
    read_preview,
    score_rows,
    select_reading_options,
)
from pcakit.options.field import parse_texts
from pcakit.runtime.errors import PcakitError

MAX_CACHED_FITS = 3  # each holds its table in memory


@dataclass(frozen=True)
class FitJobs:
    data: Input
    preview: Job[TablePreview]
    fit: Job[Fit]


class Session:
    """Every change goes through `_apply_change`, which starts the jobs of the resulting step."""

    def __init__(self, temporary_directory: Path) -> None:
        self.temporary_directory = temporary_directory
        self.history, self.worker, self.lock = History(), Worker(), threading.RLock()
        self.jobs: FitJobs | None = None
        self.scoring: Job[Scores] | None = None
        self._cache: list[FitJobs] = []

    def open_file(self, path: Path, keywords: Mapping[str, Any] | None = None) -> None:
        with self._apply_change():
            self.history.push_step(Step(Input(path, keywords or {})))

    def attach_file(self, option: str, path: Path) -> None:
        """Set an option that names a file, such as the sample sheet."""
        self._update_keywords(lambda keywords: {**keywords, option: str(path)})

    def set_options(self, changes: Mapping[str, Any]) -> None:
        self._update_keywords(lambda keywords: merge_keywords(keywords, changes))

    def set_role(self, column: str, role: str) -> None:
        with self.lock:
            preview = self.jobs and self.jobs.preview.value
            columns = preview.columns if preview else []
            self.set_options(assign_role(self._get_data().keywords, columns, column, role))

    def set_rows_aside(self, fit_id: str, rows: Sequence[int]) -> None:
        """Make these rows of that fit's report supplementary."""
        with self.lock:
            names = self.get_fit(fit_id).get_sample_names(rows)
            earlier = parse_texts(self._get_data().keywords.get("supplementary", ()))
            self.set_options({"supplementary": list(dict.fromkeys([*earlier, *names]))})

    def open_new_rows(self, path: Path) -> None:
        with self._apply_change():
            self.history.push_step(Step(self._get_data(), Input(path)))

    def set_scoring_options(self, changes: Mapping[str, Any]) -> None:
        with self._apply_change():
            step = self.history.current
            if step.new_rows:
                keywords = merge_keywords(step.new_rows.keywords, changes)
                self.history.push_step(replace(step, new_rows=Input(step.new_rows.path, keywords)))

    def move_in_history(self, offset: int) -> None:
        with self._apply_change():
            self.history.move_index(offset)

    def cancel_jobs(self) -> None:
        """Stop the work, and return to the step before if its results are at hand."""
        with self.lock:
            pending, previous = self.list_pending_jobs(), self.history.get_step(-1)
            for job in pending:
                job.cancel()
            if pending and previous and previous.data and self._is_fitted(previous.data):
                self.move_in_history(-1)

    def list_pending_jobs(self) -> list[Job[Any]]:
        jobs: list[Job[Any]] = [self.jobs.preview, self.jobs.fit] if self.jobs else []
        return [job for job in (*jobs, self.scoring) if job and not job.done.is_set()]

    def wait_until_idle(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        for job in self.list_pending_jobs():
            job.done.wait(max(deadline - time.monotonic(), 0))

    def get_fit(self, fit_id: str) -> Fit:
        for jobs in self._cache:
            if jobs.fit.id == fit_id and jobs.fit.value:
                return jobs.fit.value
        raise PcakitError("These results have been replaced. Reload the page.")

    def _is_fitted(self, data: Input) -> bool:
        return any(jobs.data == data and not jobs.fit.is_cancelled for jobs in self._cache)

    def _get_data(self) -> Input:
        if self.history.current.data is None:
            raise PcakitError("No file is open.")
        return self.history.current.data

    def _update_keywords(self, update: Callable[[Mapping[str, Any]], Mapping[str, Any]]) -> None:
        with self._apply_change():
            data = self._get_data()
            data = Input(data.path, update(data.keywords))
            self.history.push_step(replace(self.history.current, data=data))

    @contextmanager
    def _apply_change(self) -> Iterator[None]:
        with self.lock:
            yield
            step = self.history.current
            for job in self.list_pending_jobs():
                if job is self.scoring or (self.jobs and self.jobs.data != step.data):
                    job.cancel()
            self.jobs = self._start_fit(step.data) if step.data else None
            self.scoring = None
            if self.jobs and step.new_rows:
                self.scoring = self._start_scoring(self.jobs, step.new_rows)

    def _start_fit(self, data: Input) -> FitJobs:
        usable = [jobs for jobs in self._cache if not jobs.fit.is_cancelled]
        jobs = next((jobs for jobs in usable if jobs.data == data), None) or FitJobs(
            data,
            self._start_preview(select_reading_options(data)),
            self.worker.submit(lambda: Fit(data, self.temporary_directory)),
        )
        self._cache = [jobs, *(other for other in usable if other is not jobs)][:MAX_CACHED_FITS]
        return jobs

    def _start_preview(self, data: Input) -> Job[TablePreview]:
        for jobs in self._cache:
            if select_reading_options(jobs.data) == data and not jobs.preview.is_cancelled:
                return jobs.preview
        return self.worker.submit(lambda: read_preview(data))

    def _start_scoring(self, jobs: FitJobs, new_rows: Input) -> Job[Scores]:
        def score_after_fit() -> Scores:
            if jobs.fit.value is None:  # jobs run in order, so the fit has ended
                raise PcakitError("There is no model to score with, until the analysis succeeds.")
            return score_rows(jobs.fit.value, new_rows, self.temporary_directory)

        return self.worker.submit(score_after_fit)
