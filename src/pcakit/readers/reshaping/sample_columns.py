"""In a table with samples in columns, separates the samples from facts about the variables."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

import numpy as np

from pcakit.readers.columns.profile import TableProfile
from pcakit.readers.columns.sampling import are_integers
from pcakit.readers.headings import is_monotonic, normalize_heading
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names

# Facts that only a feature has, and those that an ordinary variable may be called too.
FEATURE_PROPERTY = re.compile(
    r"(?:row |average )?(?:m z|mz|rt|retention time|ret time|(?:mz|rt)(?:med|min|max))"
    r"(?: min| s| sec)?|npeaks|base ?mean|log2? ?(?:fc|fold ?change)|lfc ?se|p ?adj"
    r"|(?:razor |unique )*peptides|chr|chrom|chromosome|seqnames"
)
_OTHER_PROPERTY = re.compile(
    r"(?:row |average )?(?:(?:exact |neutral )?mass|mw|(?:gene |sequence )?length|charge)"
    r"|[pq] ?val(?:ue)?|fdr|mol weight.*|(?:sequence )?coverage"
    r"|(?:l?lo[dqr]|mdl|(?:detection|reporting) limits?|limit of \w+)(?: [^\d\s]+)*"
)
_LOCUS = re.compile("start|end|stop|pos|position|strand|width")  # without Chr, these are samples
NUMBERED = re.compile(r"(.*?)(?:[ _.-]*(\d+)(\D*)|[ _-][A-Z])")  # wt_1b, or Oil A
RAW_FILE = re.compile(r"\.(?:[bs]am|cel|mzx?ml|raw|wiff|cdf|d|fastq|fq|gz|txt|csv|spc)\b", re.I)
# The quantities that a program writes for each sample, in order of preference.
_QUANTITIES = (
    *("lfq intensity", "reporter intensity corrected", "abundances normalized", "abundance"),
    *("intensity", "peak area", "ibaq", "peak height", "tpm", "fpkm", "ms ms count"),
    *("spectral count", "razor unique peptides", "unique peptides", "peptides", "coverage"),
)
_QUANTITY = re.compile(rf"\b({'|'.join(sorted(_QUANTITIES, key=len, reverse=True))})s?\b")
_MIN_SAMPLE_COUNT = 3
_PROBED_COLUMN_COUNT = 40


def remove_properties(profile: TableProfile, columns: Sequence[int]) -> list[int]:
    """`columns` without those whose heading names a property of the variables."""
    words = [normalize_heading(name) for name in profile.names]
    patterns = [FEATURE_PROPERTY, _OTHER_PROPERTY]
    if any(
        name.startswith(("chr", "seqnames")) and FEATURE_PROPERTY.fullmatch(name) for name in words
    ):
        patterns.append(_LOCUS)
    return [j for j in columns if not any(pattern.fullmatch(words[j]) for pattern in patterns)]


def group_by_quantity(profile: TableProfile, columns: Sequence[int]) -> list[list[int]]:
    """The sets of columns headed by one quantity, or by file names; the likeliest first."""
    groups: dict[str, list[int]] = defaultdict(list)
    for column in columns:
        words = normalize_heading(profile.names[column])
        if (match := _QUANTITY.search(words)) and match[0] != words:
            groups[match[1]].append(column)
        elif RAW_FILE.search(profile.names[column]):
            groups[""].append(column)
    min_size = max([_MIN_SAMPLE_COUNT, *(len(group) / 2 for group in groups.values())])
    return [groups[key] for key in (*_QUANTITIES, "") if len(groups.get(key, ())) >= min_size]


def build_quantity_error(profile: TableProfile, groups: Sequence[list[int]]) -> PcakitError:
    examples = format_names([profile.names[group[0]] for group in groups], 4)
    return PcakitError(
        f"{profile.table.title} has several quantities for each sample, such as {examples}.",
        remedies=[Remedy("for that one", columns=_abbreviate(profile, g)) for g in groups[:4]],
    )


def find_unlike_columns(profile: TableProfile, columns: Sequence[int]) -> list[int]:
    """Unnumbered columns at either end of numbered samples, whose values are of another kind."""
    numbered = [j for j in columns if NUMBERED.fullmatch(profile.names[j])]
    if len(numbered) < max(_MIN_SAMPLE_COUNT, len(columns) / 3):
        return []
    leading = [column for column in columns if column < numbered[0]]
    trailing = [column for column in columns if column > numbered[-1]]
    if not leading and not trailing:
        return []
    samples = get_probe_values(profile, numbered)
    sizes, row_levels = compute_sizes(samples), _compute_row_levels(samples)
    are_counts = are_integers(samples[np.isfinite(samples)])
    are_correlated = compute_agreement(samples) > 0.6

    def is_unlike(column: int) -> bool:
        values = get_probe_values(profile, [column])
        finite = values[np.isfinite(values)]
        if len(values) != len(samples) or len(finite) < 3 or not len(sizes):
            return False
        size = np.abs(finite).mean()
        return bool(
            not sizes.min() / 5 <= size <= 5 * sizes.max()
            or (are_counts and not are_integers(finite))
            or (len(finite) >= 8 and is_monotonic(finite.tolist()))
            or (are_correlated and _correlate(np.log1p(np.abs(values[:, 0])), row_levels) < 0.35)
        )

    # Annotations are adjacent, so those that differ identify the rest.
    ends = (leading, trailing)
    return [j for end in ends if sum(map(is_unlike, end)) >= len(end) / 2 for j in end]


def get_probe_values(profile: TableProfile, columns: Sequence[int]) -> Array:
    """The sampled rows of some evenly spread columns."""
    step = len(columns) // _PROBED_COLUMN_COUNT + 1
    numbers = [profile.sampler.get_numbers(column) for column in columns[::step]]
    height = max(map(len, numbers))
    return np.column_stack([values for values in numbers if len(values) == height])


def compute_sizes(values: Array) -> Array:
    """The mean magnitude of each column that has one."""
    counts = np.isfinite(values).sum(axis=0)
    sizes = np.abs(np.nan_to_num(values)).sum(axis=0) / np.maximum(counts, 1)
    return sizes[sizes > 0]


def compute_agreement(values: Array) -> float:
    """How alike the columns rank the rows: the median correlation with the others, as logs."""
    logs = _take_logarithms(values)
    total = logs.sum(axis=1)
    return float(np.median([_correlate(column, total - column) for column in logs.T]))


def compute_row_span(values: Array) -> float:
    """The orders of magnitude between the small and the large rows."""
    return float(np.ptp(np.quantile(_compute_row_levels(values), [0.05, 0.95])) / np.log(10))


def _take_logarithms(values: Array) -> Array:
    magnitudes = np.abs(np.nan_to_num(values))
    return np.log(magnitudes + magnitudes.min(where=magnitudes > 0, initial=1e300) / 2)


def _compute_row_levels(values: Array) -> Array:
    return _take_logarithms(values).mean(axis=1)


def _correlate(first: Array, second: Array) -> float:
    first, second = np.nan_to_num(first), second - second.mean()
    first = first - first.mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300))


def _abbreviate(profile: TableProfile, columns: list[int]) -> list[str]:
    """A pattern that selects exactly these columns, or else their names."""
    names = profile.get_names(columns)
    suffix = _find_common_prefix([name[::-1] for name in names])[::-1]
    for pattern in (f"{_find_common_prefix(names)}*", f"*{suffix}"):
        if [name for name in profile.names if fnmatchcase(name, pattern)] == names:
            return [pattern]
    return names


def _find_common_prefix(names: Sequence[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in shared)
