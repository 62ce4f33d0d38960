"""The entry point of an ordinary or a kernel analysis."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack, overload

from pcakit.adapters.alignment import attach_metadata
from pcakit.adapters.opening import open_source
from pcakit.analyses.pca.analysis import Analysis
from pcakit.analyses.pca.supplementary import open_with_selectors, split_supplementary
from pcakit.analyses.scores.batches import check_not_confounded
from pcakit.fitting.fit import fit_source, parse_options
from pcakit.fitting.retention.rules import get_requested_rule
from pcakit.fitting.rows import gather_rows
from pcakit.options import ANALYZE, Options
from pcakit.options.keywords import AnalyzeKeywords
from pcakit.sources.source import RowSource

if TYPE_CHECKING:
    from pcakit.analyses.kernel.analysis import KernelAnalysis


@overload
def analyze(
    data: Any,
    n_components: int | float | str | None = None,
    *,
    scale: str | None = None,
    group: Any = None,
    sample_weight: Any = None,
    kernel: None = None,
    **options: Unpack[AnalyzeKeywords],
) -> Analysis: ...
@overload
def analyze(
    data: Any,
    n_components: int | float | str | None = None,
    *,
    scale: str | None = None,
    group: Any = None,
    sample_weight: Any = None,
    kernel: str | Callable[..., Any],
    **options: Unpack[AnalyzeKeywords],
) -> "KernelAnalysis": ...
def analyze(
    data: Any,
    n_components: int | float | str | None = None,
    *,
    scale: str | None = None,
    group: Any = None,
    sample_weight: Any = None,
    kernel: str | Callable[..., Any] | None = None,
    **options: Unpack[AnalyzeKeywords],
) -> "Analysis | KernelAnalysis":
    """Analyse a table: its components, how many to keep, what they mean, and its outliers.

    Parameters
    ----------
    data : array, frame, path or any other input of `fit`
        A row for each sample.
    n_components : int, float or str, optional
        A count, a fraction of the variance or a retention rule's name. The default, "auto",
        keeps the components above noise, and at least two.
    scale : {"standard", "center", "none", "pareto", "range"}, optional
        Default: "standard", or "center" with `counts`.
    group : str, array or Series, optional
        The column of groups, or a label for each row. It colours the samples, and is tested in
        `group_tests`. A Series is matched to the rows by label.
    sample_weight : array, Series or str, optional
        Each row's weight, or the column that holds it.
    kernel : str or callable, optional
        Analyse by kernel PCA.
    **options
        The other options of docs/reference.md.

    Returns
    -------
    Analysis or KernelAnalysis
        Its tables, text and charts are computed on first use.
    """
    group_labels = None if isinstance(group, str | int | float) else group
    keywords = {"n_components": n_components, "scale": scale, "kernel": kernel, **options}
    keywords["group"] = group if group_labels is None else None
    array_arguments: tuple[str, ...] = () if group_labels is None else ("group",)
    parsed, weights = parse_options(ANALYZE, keywords, sample_weight, array_arguments)
    array_arguments += () if weights is None else ("sample_weight",)

    def open_data(selector_columns: list[str]) -> RowSource:
        keep_out = [*filter(None, [parsed.group]), *selector_columns]
        return open_source(data, parsed, weights, keep_out=keep_out, whole=True)

    source = open_with_selectors(open_data, parsed.supplementary)
    group_column = parsed.group
    if group_labels is not None:
        name = getattr(group_labels, "name", None)
        is_usable = isinstance(name, str) and name not in ("", parsed.center_by)
        group_column = name if is_usable and name not in source.labels.categorical else "group"
        source = attach_metadata(source, group_labels, "group", str(group_column))

    analyze_source = analyze_kernel_source if parsed.kernel else analyze_linear_source
    result = analyze_source(source, parsed, data, array_arguments, group_column)
    check_not_confounded(result)
    return result


def analyze_linear_source(
    source: RowSource,
    options: Options,
    data: Any,
    array_arguments: tuple[str, ...],
    group_column: str | None = None,
) -> Analysis:
    supplementary_rows = None
    if options.supplementary:
        source, supplementary_rows = split_supplementary(source, options.supplementary)
    fitted = fit_source(
        source, replace(options, n_components=get_requested_rule(options)), for_analysis=True
    )
    return Analysis(fitted, options, data, array_arguments, group_column, supplementary_rows)


def analyze_kernel_source(
    source: RowSource,
    options: Options,
    data: Any,
    array_arguments: tuple[str, ...],
    group_column: str | None = None,
) -> "KernelAnalysis":
    from pcakit.analyses.kernel.analysis import KernelAnalysis
    from pcakit.fitting.kernel.fit import fit_kernel_source

    rows = gather_rows(source, options, "An analysis by kernel PCA", sparse=True)
    fitted = fit_kernel_source(rows, options, for_analysis=True)
    return KernelAnalysis(fitted, options, data, array_arguments, group_column)
