"""The retention rules side by side, and what to say about them."""

from dataclasses import dataclass, replace

import pandas as pd

from pcakit.fitting.pca import PcaFit
from pcakit.fitting.retention import cross_validation, parallel
from pcakit.fitting.retention.evidence import Evidence
from pcakit.fitting.retention.rules import count_by_rule, get_requested_rule
from pcakit.fitting.retention.signal import count_signal_components
from pcakit.models.pca import Model
from pcakit.options import Options
from pcakit.options.analysis import RESAMPLING_RULES
from pcakit.options.fitting import RULES
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.solvers.solve import describe_job, estimate_full_cost
from pcakit.sources.source import MemorySource

MAX_QUICK_COST = 1.5e7  # of one fit, in the planner's units, for cross-validation to run unasked
SLOW_REASON = "slow for this data"
RULE_NAMES = {
    "elbow": "the scree's elbow",
    "kaiser": "Kaiser's rule",
    "variance": "the variance rule",
    "broken_stick": "the broken-stick rule",
    "parallel": "parallel analysis",
    "cv": "cross-validation",
}


@dataclass(frozen=True)
class RetentionResults:
    counts: dict[str, int | None]  # of the rules that ran; None if undecided
    signal_count: int  # the components above noise, which may be 0
    noise_line: Array | None
    notes: list[Note]

    def build_table(self) -> pd.DataFrame:
        counts = pd.array([self.counts.get(rule) for rule in RULES], dtype="Int64")
        return pd.DataFrame({"components": counts}, pd.Index(RULES, name="rule"))


def evaluate_rules(fitted: PcaFit, options: Options) -> RetentionResults:
    options = replace(options, n_components=get_requested_rule(options))
    # The spectrum of a robust fit is the bulk's, so the other rows must not be read.
    prepared = replace(fitted.prepared, missing_cells=None) if options.robust else fitted.prepared
    evidence, kept_count = Evidence(prepared, fitted.solution, options), fitted.model.n_components
    counts, skipped = dict[str, int | None](), dict[str, list[str]]()
    for rule in RULES:
        is_optional = rule in RESAMPLING_RULES and rule not in (
            options.n_components,
            *options.rules,
        )
        if is_optional and (reason := _find_skip_reason(rule, evidence)):
            skipped.setdefault(reason, []).append(rule)
        elif rule == options.n_components and 1 < kept_count < len(fitted.solution.values):
            counts[rule] = kept_count
        else:
            counts[rule] = count_by_rule(rule, evidence)
    notes = [
        Note(
            f"Skipped {format_names([RULE_NAMES[rule] for rule in rules])}: {reason}.",
            "skipped",
            remedies=[Remedy(rules=[*options.rules, *rules])] if reason == SLOW_REASON else [],
        )
        for reason, rules in skipped.items()
    ]
    signal_count = count_signal_components(evidence)
    line = parallel.compute_noise_line(evidence) if "parallel" in counts else None
    notes += _build_notes(counts, signal_count, fitted.model, options)
    return RetentionResults(counts, signal_count, line, notes)


def _find_skip_reason(rule: str, evidence: Evidence) -> str | None:
    source = evidence.prepared.source
    if evidence.options.robust:
        return "the fit is robust, and they assume a classical one"
    if rule == "parallel":
        return None if parallel.is_quick(evidence) else SLOW_REASON
    if reason := cross_validation.find_unmet_requirement(evidence):
        return reason
    is_local = isinstance(source, MemorySource) and source.block.on_host
    cost = estimate_full_cost(describe_job(source, evidence.build_request(None)))
    return None if is_local and cost <= MAX_QUICK_COST else SLOW_REASON


def _build_notes(
    counts: dict[str, int | None], signal_count: int, model: Model, options: Options
) -> list[Note]:
    notes, requested, kept_count = [], options.n_components, model.n_components
    computed = format_count(model.rank, "component")
    hint = "A larger {n_components} computes more."
    if undecided := [RULE_NAMES[rule] for rule, count in counts.items() if count is None]:
        statement = (
            f"Only the leading {computed} were computed, as all would be slow. That leaves "
            f"{format_names(undecided)} undecided."
        )
        notes.append(Note(statement, "skipped", hint=hint))
    if requested == "auto" and not model.complete and signal_count == model.rank:
        statement = f"All {computed} computed are above noise, and were kept. More may be."
        notes.append(Note(statement, "skipped", hint=hint))
    if requested == "auto" and not signal_count and model.rank > 1:
        statement = "No component stands above noise, so do not read meaning into those shown."
        notes.append(Note(statement, "caution"))
    share = options.variance if requested == "variance" else requested
    if not isinstance(share, float):
        return notes
    real_count = max(signal_count, counts.get("cv") or 0)
    remedy = Remedy(n_components="auto")
    if "variance" in options.get_changed():
        remedy["variance"] = None
    if not model.complete and model.explained.sum() < share - 1e-9:
        statement = (
            f"The {computed} computed hold {model.explained.sum():.1%} of the variance, short of "
            f"the {share:.0%} asked for. All of them were kept."
        )
        notes.append(Note(statement, "caution", hint=hint, remedies=[remedy]))
    elif real_count < kept_count and model.rank > 1:
        span = f"PC{real_count + 1} {'and' if real_count == kept_count - 2 else 'to'} "
        subject = (
            f"PC{kept_count} is" if real_count == kept_count - 1 else f"{span}PC{kept_count} are"
        )
        statement = (
            f"The {share:.0%} rule keeps {format_count(kept_count, 'component')}, but {subject} no "
            "better than noise."
        )
        notes.append(Note(statement, "caution", remedies=[remedy]))
    return notes
