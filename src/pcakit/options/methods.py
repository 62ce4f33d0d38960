"""Options of the methods that build on PCA."""

import math
from collections.abc import Callable
from typing import Any

from pcakit.options.field import (
    declare_group,
    declare_option,
    parse_text,
    parse_texts,
    require_choice,
    require_integer,
    require_range,
)

KERNELS = ("rbf", "polynomial", "linear", "cosine", "sigmoid", "precomputed")


def _parse_kernel(value: Any) -> Any:
    if callable(value):
        return value
    return require_choice(*KERNELS)("polynomial" if value == "poly" else value)


def _parse_finite(value: Any) -> float:
    if isinstance(value, bool) or not hasattr(value, "__float__") or not math.isfinite(value):
        raise ValueError("a number")
    return float(value)


def _parse_positive(value: Any) -> float:
    return require_range(0, math.inf)(_parse_finite(value))


def _parse_fold_count(value: Any) -> int | str:
    text = str(value).lower()
    if text != "loo" and not (text.isdecimal() and int(text) >= 2):
        raise ValueError("a number of folds, 2 or more, or loo")
    return text if text == "loo" else int(text)


@declare_group
class LimitOptions:
    alpha: float = declare_option(
        0.05,
        "Share of good rows that exceed each outlier limit.",
        require_range(1e-10, 0.5),
        float,
        "SHARE",
        requires=("robust", "entry_point=analyze|regress"),
        excludes=("kernel", "matrix_sample_count"),
    )


@declare_group
class KernelOptions:
    kernel: str | Callable[..., Any] | None = declare_option(
        None,
        f"Do kernel PCA: {', '.join(KERNELS)}.",
        _parse_kernel,
        metavar="NAME",
        choices=KERNELS,
    )
    gamma: float | None = declare_option(
        None,
        "The kernel's inverse width. Default: from the data.",
        _parse_positive,
        float,
        requires=("kernel=rbf|polynomial|sigmoid",),
    )
    degree: int = declare_option(
        3,
        "Degree of the polynomial kernel.",
        require_integer(1),
        int,
        requires=("kernel=polynomial",),
    )
    coef0: float = declare_option(
        1.0,
        "Constant of the polynomial and sigmoid kernels.",
        _parse_finite,
        float,
        requires=("kernel=polynomial|sigmoid",),
    )
    landmarks: int | None = declare_option(
        None,
        "Approximate the kernel from this many rows (Nyström).",
        require_integer(2),
        int,
        "ROWS",
        requires=("kernel",),
        excludes=("kernel=linear|cosine|precomputed",),
    )


@declare_group
class RegressionOptions:
    target: tuple[str, ...] = declare_option(
        (), "Column to predict; repeat it for several.", parse_texts, list, "COLUMN"
    )
    cv: int | str = declare_option(
        10,
        "Folds of the cross-validation, or loo to leave one out.",
        _parse_fold_count,
        metavar="FOLDS",
    )
    cv_group: str | None = declare_option(
        None,
        "Column whose equal values share a fold. Default: rows with the same sample name do.",
        parse_text,
        metavar="COLUMN",
    )
    max_components: int | None = declare_option(
        None,
        "Maximum number of components to cross-validate. Default: while the error falls.",
        require_integer(1),
        int,
        "K",
    )
