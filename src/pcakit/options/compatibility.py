"""The table of which options go together. An option that would have no effect is refused.

Each option's declaration states its row: see `declare_option`.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from pcakit.options.field import Declaration
from pcakit.runtime.advice import Remedy, Syntax, format_reference
from pcakit.runtime.errors import OptionError

ENTRY_POINT = "entry_point"


@dataclass(frozen=True)
class Condition:
    """The option `name` is set or, if there are `values`, has one of them."""

    name: str
    values: tuple[str, ...]

    def is_met(self, values: Mapping[str, Any], set_names: Collection[str]) -> bool:
        if not self.values:
            return self.name in set_names
        value = values[self.name]
        items = value if isinstance(value, tuple) else (value,)
        return any(str(item) in self.values for item in items)

    def render(self, syntax: Syntax) -> str:
        if self.name == ENTRY_POINT:
            return " or ".join(self.values)
        return " or ".join(
            format_reference(self.name, value, syntax) for value in self.values or [""]
        )


@cache
def parse_conditions(texts: tuple[str, ...]) -> tuple[Condition, ...]:
    parts = (text.partition("=") for text in texts)
    return tuple(
        Condition(name, tuple(values.split("|")) if values else ()) for name, _, values in parts
    )


def format_conditions(texts: tuple[str, ...], syntax: Syntax) -> str:
    return " or ".join(condition.render(syntax) for condition in parse_conditions(texts))


def check_compatibility(
    name: str, declaration: Declaration, values: Mapping[str, Any], set_names: Collection[str]
) -> None:
    """Refuse the option `name` unless its row holds for `values`, which include the defaults."""
    required = parse_conditions(declaration.requires)
    if required and not any(condition.is_met(values, set_names) for condition in required):
        raise OptionError(
            lambda syntax: (
                f"{format_reference(name, '', syntax)} has no effect without "
                f"{format_conditions(declaration.requires, syntax)}."
            ),
            remedies=[Remedy(**{name: None})],
        )
    for condition in parse_conditions(declaration.excludes):
        if condition.is_met(values, set_names):
            raise _build_conflict_error(name, condition, set_names)


def _build_conflict_error(
    name: str, condition: Condition, set_names: Collection[str]
) -> OptionError:
    removable = [option for option in (name, condition.name) if option in set_names]
    return OptionError(
        lambda syntax: (
            f"{format_reference(name, '', syntax)} cannot be combined with "
            f"{condition.render(syntax)}."
        ),
        remedies=[Remedy(**{option: None}) for option in removable],
    )
