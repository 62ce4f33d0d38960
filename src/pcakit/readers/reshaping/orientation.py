"""Stops at a table whose samples are in columns. Its shape alone never decides."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from pcakit.readers import headings
from pcakit.readers.cells import format_cell, is_date, quote_cell
from pcakit.readers.columns.plan import ColumnPlan
from pcakit.readers.columns.profile import TableProfile
from pcakit.readers.columns.sampling import is_evenly_spaced
from pcakit.readers.columns.structure import are_years
from pcakit.readers.columns.types import ColumnType
from pcakit.readers.request import ReadRequest, extend_option
from pcakit.readers.reshaping import sample_columns
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_names

_CLASS_ROW = re.compile("label|class|group")
# Stems, which most European languages share.
_FEATURE = re.compile(
    r"\b(?:(?:ens)?gen(?:e|es|eid|i|y)?|z?otus?|asv|tax[oa]\w*|prote[iy]n\w*|pe?ptid\w*|metabolit\w*"
    r"|transcri\w+|features?|compounds?|anal[iy]t[eo]?|element\w*|lipid\w*|probe ?set|id ref|mirna"
    r"|ens[a-z]*[gt]|cg|parameters?|variables?)\b|基因|遺伝子|ген"
)
_ELEMENTS = (
    "H|Li|Be|B|C|N|O|F|Na|Mg|Al|Si|P|S|Cl|K|Ca|Sc|Ti|V|Cr|Mn|Fe|Co|Ni|Cu|Zn|Ga|Ge|As|Se|Br|Rb|Sr|Y"
    "|Zr|Nb|Mo|Ag|Cd|Sn|Sb|I|Cs|Ba|La|Ce|Pr|Nd|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Hf|Ta|W|Au|Hg|Tl|Pb|Bi"
    "|Th|U"
)
# An element, an isotope or an oxide; any name with a unit of concentration; a DNA sequence.
_ANALYTE = re.compile(
    rf"\d{{0,3}}(?:{_ELEMENTS})(?:\d?O\d?)?(?:[ _(].*)?|.*[(\[].*(?:[/%]|pp[mb]).*"
    r"|[ACGTN]{25,}"
)
_VARIABLE_STEM = re.compile(r"|[xyvqdf]|var|col|column|feat|feature|item|pc|dim|band|ch|pixel")
_SAMPLE_STEM = re.compile(rf"(?:.* )?(?:{headings.SAMPLE_WORDS}|ctr?l|control|qc|rep|[sed]rr|gsm)")
_MIN_SAMPLE_COUNT = 3
_PROBED_COUNT = 60


class _Headings(IntEnum):
    """How much the headings resemble the names of samples."""

    PLAIN = 0
    NUMBERED = 1  # week1, week2
    REPLICATES = 2  # wt_1, wt_2, ko_1, ko_2; or S1, S2
    SAMPLES = 3  # run1.mzML, SRR1039508, Sample 1


def check_orientation(profile: TableProfile, plan: ColumnPlan, request: ReadRequest) -> list[Note]:
    """Raise if the samples are clearly in columns, and return a caution if they may be."""
    options, types = request.options, profile.types
    if options.id or not profile.table.has_header:
        return []
    _check_class_row(profile, request)
    if request.variables is not None or options.categorical or plan.requested:
        return []
    if types[0] in (ColumnType.MEASUREMENT, ColumnType.AXIS, ColumnType.COUNTER):
        _check_axis_column(profile, plan, request)
    labelled = plan.id_columns or profile.find_columns(ColumnType.TEXT)[:1]
    if not labelled and sample_columns.FEATURE_PROPERTY.fullmatch(
        headings.normalize_heading(profile.names[0])
    ):
        labelled = [0]  # features that are known by their mass alone
    if len(plan.variables) < _MIN_SAMPLE_COUNT or not labelled or profile.table.row_count < 3:
        return []
    label_column = labelled[0]
    labels = list(map(format_cell, profile.sampler.get_cells(label_column)[:_PROBED_COUNT]))
    if types[label_column] in (ColumnType.DATE, ColumnType.AXIS) or is_date(labels[-1]):
        return []
    has_features = _has_feature_rows(profile, label_column, labels)
    if not has_features:
        words = headings.normalize_heading(profile.names[label_column])
        is_named = words != "name" and headings.SAMPLE_NAME.fullmatch(words)
        is_tall = profile.table.row_count > len(plan.variables)
        if (
            is_named
            or not is_tall
            or len(set(labels)) <= len(labels) / 2  # groups of samples
            or not _classify_headings(profile.get_names(plan.variables[-9:]))
        ):
            return []

    columns = sample_columns.remove_properties(profile, plan.variables)
    groups = sample_columns.group_by_quantity(profile, columns)
    unlike = [] if groups else sample_columns.find_unlike_columns(profile, columns)
    columns = groups[0] if groups else [column for column in columns if column not in unlike]
    if len(columns) < _MIN_SAMPLE_COUNT:
        return []
    resemblance = _classify_headings(profile.get_names(columns[:_PROBED_COUNT]))
    values = sample_columns.get_probe_values(profile, columns)
    sizes = sample_columns.compute_sizes(values)
    # Samples measure the same features, so they agree in size and on which rows are large.
    are_commensurate = bool(len(sizes)) and np.quantile(sizes, 0.9) < 12 * np.quantile(sizes, 0.1)
    are_profiles = (
        are_commensurate
        and sample_columns.compute_row_span(values) > 1
        and sample_columns.compute_agreement(values) > 0.6
    )
    is_long = profile.table.row_count > 2 * len(columns)
    if has_features:
        is_certain = are_profiles or resemblance + are_commensurate >= _Headings.REPLICATES
    else:
        is_certain = (resemblance == _Headings.SAMPLES and are_commensurate) or (
            resemblance == _Headings.REPLICATES and are_profiles and is_long
        )
    keywords = extend_option(options, "exclude", profile.get_names(unlike)) if unlike else {}
    transposed = Remedy("if each column is a sample", transpose=True, **keywords)
    evidence = (
        f"columns such as {format_names(profile.get_names(columns[:2]))} resemble samples, and "
        f"the rows ({profile.names[label_column]}) resemble variables."
    )
    if is_certain:
        raise PcakitError(
            f"The samples of {profile.table.title} seem to be in columns: {evidence}",
            remedies=[transposed, _keep_rows(profile, label_column)],
        )
    if resemblance and are_profiles and is_long:
        text = f"Each row was read as a sample, but {evidence}"
        return [Note(text, "caution", remedies=[transposed])]
    return []


def _keep_rows(profile: TableProfile, column: int) -> Remedy:
    return Remedy("if each row is a sample", id=[profile.names[column]])


def _check_class_row(profile: TableProfile, request: ReadRequest) -> None:
    if profile.types[0] in (ColumnType.MEASUREMENT, ColumnType.DROPPED):
        return
    cells = profile.sampler.get_cells(0)
    for name in map(format_cell, cells[:3]):
        if _CLASS_ROW.fullmatch(headings.normalize_heading(name)) and cells.count(name) == 1:
            raise PcakitError(
                f"There is a {quote_cell(name)} row in {profile.table.title}, so its samples seem "
                "to be in columns.",
                remedies=[Remedy("if they are", transpose=True), _keep_rows(profile, 0)],
            )


def _check_axis_column(profile: TableProfile, plan: ColumnPlan, request: ReadRequest) -> None:
    """Stop at a first column of wavelengths or masses, known by its heading or by what follows."""
    name = profile.names[0]
    if request.options.columns or request.options.numeric or 0 in plan.excluded:
        return
    is_named = headings.SPECTRAL_AXIS.fullmatch(headings.normalize_heading(name))
    unit = headings.extract_axis_unit(name)
    if not (is_named or unit or profile.types[0] is not ColumnType.MEASUREMENT):
        return
    numbers = profile.sampler.get_finite_numbers(0)
    if is_named:
        is_axis = is_evenly_spaced(numbers, 4) or is_evenly_spaced(numbers, 10, tolerance=1)
    elif unit and unit != "°":
        is_axis = is_evenly_spaced(numbers, 10, tolerance=1)
    else:
        is_axis = is_evenly_spaced(numbers, 20) and _has_smooth_curves(profile, plan)
    if is_axis:
        raise PcakitError(
            f"Column {quote_cell(name)} of {profile.table.title} is the axis of a spectrum, so its "
            "samples seem to be in columns.",
            remedies=[Remedy("if they are", transpose=True), _keep_rows(profile, 0)],
        )


def _has_smooth_curves(profile: TableProfile, plan: ColumnPlan) -> bool:
    """Unlike time, the axis of a spectrum starts far from 0; and spectra resemble each other."""
    axis = profile.sampler.get_finite_numbers(0)
    is_history = axis.min() >= 1500 and 1950 <= axis.max() <= 2050 and axis[1] - axis[0] == 1
    is_spectral = 100 <= axis.min() < 20_000 and not (is_history or are_years(axis))
    if len(plan.variables) < _MIN_SAMPLE_COUNT or not is_spectral:
        return False
    values = np.nan_to_num(sample_columns.get_probe_values(profile, plan.variables))
    is_smooth = np.median(np.diff(values, axis=0).std(axis=0) - 0.5 * values.std(axis=0)) < 0
    return bool(is_smooth) and sample_columns.compute_agreement(values) > 0.6


def _has_feature_rows(profile: TableProfile, label_column: int, labels: Sequence[str]) -> bool:
    """Whether the labels, their heading or the columns beside them describe features."""
    stem = re.split(r"\d", labels[0])[0] if len({label[:3] for label in labels}) == 1 else ""
    if _FEATURE.search(headings.normalize_heading(f"{profile.names[label_column]} {stem}")):
        return True
    names = map(headings.normalize_heading, profile.names[:8])
    if any(map(sample_columns.FEATURE_PROPERTY.fullmatch, names)):
        return True
    analytes = {label for label in labels[:20] if _ANALYTE.fullmatch(label)}
    # Single letters are also the names of samples.
    return (
        len(analytes) >= max(3, 0.75 * len(labels[:20]))
        and max(map(len, analytes)) > 1
        and (len({re.split(r"[ _(]", label)[0] for label in analytes}) >= 3)
    )


def _classify_headings(names: Sequence[str]) -> _Headings:
    if sum(bool(sample_columns.RAW_FILE.search(name)) for name in names) >= 0.75 * len(names):
        return _Headings.SAMPLES
    # A year or a wavelength numbers a variable.
    stems = Counter(
        headings.normalize_heading(match[1])
        for match in map(sample_columns.NUMBERED.fullmatch, names)
        if match
        and not 1900 <= int(match[2] or 0) <= 2100
        and not headings.extract_axis_unit(match[3] or "")
    )
    stems = Counter({stem: n for stem, n in stems.items() if not _VARIABLE_STEM.fullmatch(stem)})
    if stems.total() < 0.6 * len(names):
        return _Headings.PLAIN
    if sum(n for stem, n in stems.items() if _SAMPLE_STEM.fullmatch(stem)) >= stems.total() / 3:
        return _Headings.SAMPLES
    has_replicates = sum(count >= 2 for count in stems.values()) >= 2
    return _Headings.REPLICATES if has_replicates or "s" in stems else _Headings.NUMBERED
