"""Options that say how the rows are weighted and decomposed."""

import os
import re
from typing import Any

from pcakit.options.field import (
    declare_group,
    declare_option,
    parse_flag,
    parse_text,
    require_choice,
    require_integer,
    require_range,
)
from pcakit.options.preprocessing import PreparationOptions as PreparationOptions
from pcakit.options.scaling import ScalingMethod

SCALES = tuple(method.value for method in ScalingMethod)
RULES = ("elbow", "kaiser", "variance", "broken_stick", "parallel", "cv")
SOLVERS = ("auto", "covariance", "gram", "krylov", "svd")


def _parse_component_count(value: Any) -> int | float | str:
    """The command gives text, so '3', '0.9' and '90%' are read as numbers."""
    if isinstance(value, str):
        if value.lower().replace("-", "_") in ("auto", *RULES):
            return value.lower().replace("-", "_")
        if number := re.fullmatch(r"(\d+)|(\d*\.?\d+)(%?)", value):
            count, share, percent = number.groups()
            value = int(count) if count else float(share) / (100 if percent else 1)
    if not isinstance(value, bool | str):
        if hasattr(value, "__index__") and value >= 1:
            return int(value)
        if hasattr(value, "__float__") and 0 < value < 1:
            return float(value)
    raise ValueError(f"a count of 1 or more, a fraction between 0 and 1, auto, {', '.join(RULES)}")


def _parse_size(value: Any) -> int:
    size = re.fullmatch(r"(\d*\.?\d+(?:e\+?\d+)?) *([kmgt]?)(i?)b?", str(value).strip().lower())
    if not size or float(size[1]) == 0:
        raise ValueError("a size such as 500MB or 4GB")
    power = " kmgt".index(size[2] or " ")
    return int(float(size[1]) * (1024 if size[3] else 1000) ** power)


def _parse_model(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    model = getattr(value, "model", value)
    if not hasattr(model, "loadings"):
        raise ValueError("a PCA model, or the path of one")
    return model


@declare_group
class FitOptions:
    n_components: int | float | str | None = declare_option(
        None,
        "Components to keep: a count, a fraction of the variance, auto (those above noise), "
        f"or a rule: {', '.join(RULES)}.",
        _parse_component_count,
        metavar="K",
    )
    scale: ScalingMethod = declare_option(
        ScalingMethod.STANDARD,
        "standard (correlations), center (covariances), none, pareto or range.",
        lambda value: ScalingMethod(require_choice(*SCALES)(value)),
        choices=SCALES,
    )
    sample_weight: str | None = declare_option(
        None,
        "Column of row weights: a weight of 2 gives a row twice the influence.",
        parse_text,
        metavar="COLUMN",
    )
    weight_kind: str = declare_option(
        "survey",
        "survey (only the weights' ratios are evidence) or frequency (each counts as that many "
        "rows).",
        require_choice("survey", "frequency"),
        metavar="KIND",
        requires=("sample_weight",),
    )
    variance: float = declare_option(
        0.8,
        "Share of the variance that the variance rule keeps.",
        require_range(0, 1),
        float,
        "SHARE",
        requires=("n_components=variance", "entry_point=analyze|explain"),
    )
    seed: int = declare_option(0, "Seed of every resampling. Default: 0.", require_integer(0), int)


@declare_group
class ScoreOptions:
    """They set the signs, units and classes of a linear model's scores."""

    whiten: bool = declare_option(
        False, "Give the scores unit variance.", parse_flag, bool, excludes=("kernel",)
    )
    orient_by: str | None = declare_option(
        None,
        "Give PC1 the sign with which this variable, or COLUMN=LEVEL, loads positively.",
        parse_text,
        metavar="VARIABLE",
        excludes=("kernel",),
    )
    align_to: Any = declare_option(
        None,
        "Give each component the sign of its best match in this saved model.",
        _parse_model,
        metavar="MODEL",
        excludes=("kernel",),
    )
    n_quantiles: int | None = declare_option(
        None,
        "Divide the samples into this many equal groups along PC1.",
        require_integer(2),
        int,
        "N",
        excludes=("kernel", "matrix_sample_count"),
    )


@declare_group
class RobustOptions:
    robust: bool = declare_option(
        False,
        "Fit to the bulk of the samples, by ROBPCA.",
        parse_flag,
        bool,
        excludes=("kernel", "categorical", "matrix_sample_count"),
    )
    coverage: float = declare_option(
        0.75,
        "Share of the samples that a robust fit assumes are good, 0.5 to 1.",
        require_range(0.4999, 1),
        float,
        "SHARE",
        requires=("robust",),
    )


@declare_group
class ComputeOptions:
    solver: str = declare_option("auto", f"One of {', '.join(SOLVERS)}.", require_choice(*SOLVERS))
    tol: float = declare_option(
        1e-5,
        "Relative residual at which the krylov solver stops.",
        require_range(0, 0.1),
        float,
        requires=("solver=auto|krylov",),
    )
    memory: int | None = declare_option(
        None,
        "Memory budget, such as 2GB. Default: 70% of what is allowed.",
        _parse_size,
        str,
        "SIZE",
    )
    scheduler: str | None = declare_option(
        None, "Dask scheduler whose workers read the files.", parse_text, metavar="ADDRESS"
    )
    device: str | None = declare_option(
        None, "PyTorch device to compute on, such as cuda.", parse_text
    )
