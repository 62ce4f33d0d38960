"""The keywords of each public function, for editors and type checkers.

They are the options of its `EntryPoint`, less those that its signature names. A test keeps them
equal to the declarations. None always stands for the default.
"""

from collections.abc import Iterable
from typing import Any, Literal, TypedDict

type Name = str | int
type Names = Name | Iterable[Name]
type Values = str | float | Iterable[str | float]


class _ReadingKeywords(TypedDict, total=False):
    id: Names | None
    columns: Names | None
    exclude: Names | None
    numeric: Names | None
    drop: Names | None
    categorical: Names | None
    ordinal_levels: Iterable[str] | None
    metadata: Any
    transpose: bool
    long: bool
    long_columns: Names | None
    matrix_sample_count: int | None
    na: Values | None
    below_limit: Values | None
    zero: Values | None
    real: Values | None
    sheet: Name | None
    hidden_rows: Literal["include", "exclude"] | None
    table: int | None
    layer: str | None
    encoding: str | None
    separator: str | None
    decimal: str | None
    header: int | str | None
    first_line: int | None
    footer: int | None
    row_names: bool | Literal["yes", "no"] | None
    short_rows: bool
    memory: int | str | None


class _RetentionKeywords(TypedDict, total=False):
    variance: float
    seed: int


class _ScoreKeywords(TypedDict, total=False):
    whiten: bool
    orient_by: Name | None
    align_to: Any
    n_quantiles: int | None


class TransformKeywords(_ReadingKeywords, total=False):
    scheduler: str | None
    device: str | None


class MatrixKeywords(_ReadingKeywords, _RetentionKeywords, _ScoreKeywords): ...


class _CommonKeywords(TransformKeywords, _RetentionKeywords, total=False):
    weight_kind: Literal["survey", "frequency"]
    impute_rank: int | None
    counts: bool
    normalize: str | None
    log: bool | int | Literal["10", "2", "e", "none"] | None
    log_columns: Names | None
    log_offset: float
    smooth: int | None
    smooth_order: int
    derivative: int
    center_by: Name | None
    max_variables: int | Literal["none"] | None
    min_level_count: int
    variable_weight: Any
    solver: str
    tol: float


class _MissingKeywords(_CommonKeywords, total=False):
    missing: str


class FitKeywords(_CommonKeywords, _ScoreKeywords, total=False):
    alpha: float
    robust: bool
    coverage: float


class ExplainKeywords(_MissingKeywords, total=False):
    n_components: int | float | str | None
    sample_weight: Any


class KernelKeywords(_MissingKeywords, total=False):
    degree: int
    coef0: float
    landmarks: int | None


class RegressKeywords(_MissingKeywords, total=False):
    max_components: int | None
    alpha: float


class AnalyzeKeywords(FitKeywords, KernelKeywords, total=False):
    supplementary: Names | None
    rotate: str | None
    stability: bool
    include_data: bool
    clusters: int | Literal["auto"] | None
    rules: str | Iterable[str] | None
    gamma: float | None
