"""Options of `analyze` that go beyond the fit."""

from typing import Any

from pcakit.options.field import (
    declare_group,
    declare_option,
    parse_flag,
    parse_text,
    parse_texts,
    require_choice,
)

ROTATIONS = ("varimax", "promax", "oblimin")
RESAMPLING_RULES = ("parallel", "cv")


def _parse_rules(value: Any) -> tuple[str, ...]:
    words = [word.strip() for item in parse_texts(value) for word in item.split(",")]
    requested = {require_choice(*RESAMPLING_RULES, "all")(word) for word in words}
    return tuple(rule for rule in RESAMPLING_RULES if requested & {rule, "all"})


def _parse_cluster_count(value: Any) -> int | str | None:
    word = str(value).lower()
    if word in ("auto", "true", "false"):
        return None if word == "false" else "auto"
    if not word.isdecimal() or int(word) < 2:
        raise ValueError("a count of 2 or more, or auto")
    return int(word)


@declare_group
class AnalysisOptions:
    group: str | None = declare_option(
        None,
        "Column of groups: it colours the samples, and the groups are tested for a difference.",
        parse_text,
        metavar="COLUMN",
        excludes=("matrix_sample_count",),
    )
    supplementary: tuple[str, ...] = declare_option(
        (),
        "Rows to project without shaping the model: a name, a pattern (QC*) or COLUMN=VALUE.",
        parse_texts,
        list,
        "ROWS",
        excludes=("kernel", "matrix_sample_count"),
    )
    rotate: str | None = declare_option(
        None,
        "Rotate the kept components: varimax, promax or oblimin.",
        require_choice(*ROTATIONS),
        metavar="METHOD",
        excludes=("kernel",),
    )
    stability: bool = declare_option(
        False,
        "Bootstrap intervals for eigenvalues and loadings.",
        parse_flag,
        bool,
        excludes=("kernel", "matrix_sample_count"),
    )
    clusters: int | str | None = declare_option(
        None,
        "Cluster the samples: a count, or auto.",
        _parse_cluster_count,
        metavar="N",
        excludes=("matrix_sample_count",),
    )
    include_data: bool = declare_option(
        False,
        "The report also holds the table's values, and shows those of a selected sample.",
        parse_flag,
        bool,
        excludes=("matrix_sample_count",),
    )
    rules: tuple[str, ...] = declare_option(
        (),
        "Run these retention rules even where slow: parallel, cv or all.",
        _parse_rules,
        list,
        "RULE",
        excludes=("kernel", "robust"),
    )
