"""One frozen, validated options object for Python, the command, the app and the estimators."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Any, Self

from pcakit.options.analysis import AnalysisOptions
from pcakit.options.compatibility import ENTRY_POINT, check_compatibility
from pcakit.options.field import Declaration, validate_option
from pcakit.options.fitting import ComputeOptions, FitOptions, RobustOptions, ScoreOptions
from pcakit.options.methods import KernelOptions, LimitOptions, RegressionOptions
from pcakit.options.preprocessing import COUNT_PRESET, PreparationOptions
from pcakit.options.reading import ReadingOptions
from pcakit.runtime.advice import Remedy, format_reference
from pcakit.runtime.errors import OptionError, PcakitError


@dataclass(frozen=True)
class EntryPoint:
    """A public function, and the options that have an effect in it."""

    name: str
    groups: tuple[type, ...]
    extra_names: tuple[str, ...] = ()  # single options of other groups

    @cached_property
    def declarations(self) -> dict[str, Declaration]:
        extra = {name: get_declarations(Options)[name] for name in self.extra_names}
        return get_declarations(*self.groups) | extra


_COMMON = (FitOptions, ReadingOptions, PreparationOptions, ComputeOptions)
FIT = EntryPoint("fit", (*_COMMON, ScoreOptions, LimitOptions, RobustOptions))
ANALYZE = EntryPoint("analyze", (FitOptions, AnalysisOptions, *FIT.groups[1:], KernelOptions))
EXPLAIN = EntryPoint("explain", _COMMON)
KERNEL = EntryPoint("fit_kernel", (*_COMMON, KernelOptions))
REGRESS = EntryPoint("regress", (RegressionOptions, LimitOptions, *_COMMON))
TRANSFORM = EntryPoint("transform", (ReadingOptions,), ("memory", "scheduler", "device"))
MONITOR = EntryPoint("monitor", TRANSFORM.groups, (*TRANSFORM.extra_names, "group"))
MATRIX = EntryPoint(
    "from_matrix",
    (ReadingOptions, ScoreOptions),
    ("n_components", "scale", "variance", "seed", "memory"),
)


@dataclass(frozen=True, kw_only=True)
class Options(
    FitOptions,
    AnalysisOptions,
    ReadingOptions,
    PreparationOptions,
    ScoreOptions,
    LimitOptions,
    RobustOptions,
    KernelOptions,
    RegressionOptions,
    ComputeOptions,
):
    """Every option. Build it with `from_keywords`, which validates."""

    @classmethod
    def from_keywords(
        cls, entry_point: EntryPoint, keywords: Mapping[str, Any], array_names: Collection[str] = ()
    ) -> Self:
        """Validate the keywords of a call, in which None stands for the default.

        `array_names` are the options that were given as arrays: they travel with the data, and
        count as set.
        """
        declarations, defaults, given = entry_point.declarations, get_defaults(keywords), {}
        for name, value in keywords.items():
            if name not in defaults:
                raise _build_unknown_option_error(name, entry_point)
            if value is None or _is_same(value, defaults[name]):
                continue
            if name not in declarations:
                raise _build_no_effect_error(name, entry_point)
            value = validate_option(name, declarations[name], value)
            if not _is_same(value, defaults[name]):
                given[name] = value
        # A frozen dataclass's __init__ sets each field slowly, which a small fit would notice.
        options = object.__new__(cls)
        vars(options).update(defaults | given)
        for name in given:
            if declarations[name].requires or declarations[name].excludes:
                values = {**vars(options), ENTRY_POINT: entry_point.name}
                set_names = {key for key, value in _DEFAULTS.items() if values[key] is not value}
                check_compatibility(name, declarations[name], values, {*set_names, *array_names})
        return options

    def get_changed(self, *groups: type) -> dict[str, Any]:
        """The options that differ from their defaults: what it takes to repeat a run."""
        values = vars(self)
        defaults = get_defaults(values)
        return {
            name: "none" if values[name] is None else values[name]
            for name in get_declarations(*(groups or GROUP_TITLES))
            if values[name] is not defaults[name] and not _is_same(values[name], defaults[name])
        }


GROUP_TITLES: dict[type, str] = {
    FitOptions: "The fit",
    AnalysisOptions: "The analysis",
    RegressionOptions: "Regression",
    ReadingOptions: "Reading the table",
    PreparationOptions: "Missing values and preprocessing",
    ScoreOptions: "Scores and signs",
    LimitOptions: "Outlier limits",
    RobustOptions: "Robust PCA",
    KernelOptions: "Kernel PCA",
    ComputeOptions: "Computing",
}


@cache
def get_declarations(*groups: type) -> dict[str, Declaration]:
    return {
        field.name: field.metadata["declaration"] for group in groups for field in fields(group)
    }


_DEFAULTS = {field.name: field.default for field in fields(Options)}
_COUNT_DEFAULTS = _DEFAULTS | COUNT_PRESET


def get_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    """Every option's default, which `counts` in `values` changes."""
    if not values.get("counts"):
        return _DEFAULTS
    # Hellinger's square roots stabilise the variance in place of the logarithm.
    is_hellinger = str(values.get("normalize")).lower() == "hellinger"
    return _COUNT_DEFAULTS | {"log": None} if is_hellinger else _COUNT_DEFAULTS


def _is_same(value: Any, default: Any) -> bool:
    # The type test keeps True apart from 1, and arrays away from ==.
    return isinstance(default, type(value)) and value == default


def _build_unknown_option_error(name: str, entry_point: EntryPoint) -> PcakitError:
    from difflib import get_close_matches

    names = get_close_matches(name, entry_point.declarations) or entry_point.declarations
    return PcakitError(f"There is no option {name!r}. Use one of: {', '.join(names)}.")


def _build_no_effect_error(name: str, entry_point: EntryPoint) -> OptionError:
    return OptionError(
        lambda syntax: f"{format_reference(name, '', syntax)} has no effect in {entry_point.name}.",
        remedies=[Remedy(**{name: None})],
    )
