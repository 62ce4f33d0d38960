"""How an option is declared, so that Python, the command and the app share one definition."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, dataclass_transform

from pcakit.runtime.advice import format_options
from pcakit.runtime.errors import OptionError

type Check = Callable[[Any], Any]


@dataclass(frozen=True)
class Declaration:
    """Everything about an option except its name and default. See `declare_option`."""

    help: str
    check: Check
    takes: type = str
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()

    @property
    def takes_path(self) -> bool:
        return self.metavar in ("FILE", "MODEL")


@dataclass(frozen=True)
class _ChoiceCheck:
    choices: tuple[str, ...]

    def __call__(self, value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in self.choices:
            raise ValueError("one of " + ", ".join(self.choices))
        return value.lower()


@dataclass_transform(frozen_default=True, kw_only_default=True)
def declare_group[Group: type](group: Group) -> Group:
    """A dataclass that only lends its fields to `Options`. Generating methods for each group
    would slow the first fit by a tenth."""
    dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)(group)
    return group


def declare_option(
    default: Any,
    help: str,
    check: Check,
    takes: type = str,
    metavar: str | None = None,
    *,
    choices: tuple[str, ...] = (),
    requires: tuple[str, ...] = (),
    excludes: tuple[str, ...] = (),
) -> Any:
    """Declare a field of an option group.

    Parameters
    ----------
    default : Any
        The value when the option is not given. It is not passed to `check`.
    help : str
        One sentence for `--help`, the app and the reference.
    check : callable
        Returns a value in its stored form, or raises ValueError with what was expected.
    takes : {str, int, float, bool, list}
        The type on the command line: `bool` is a flag, and `list` can be repeated.
    metavar : str, optional
        The placeholder for the value in `--help`. "FILE" and "MODEL" mark a path.
    choices : tuple of str
        The values that the app offers. Default: those of a `require_choice` check.
    requires, excludes : tuple of str
        The option's row in the compatibility table. It is refused unless one condition in
        `requires` holds, and if any in `excludes` holds. A condition is "name" (that option is
        set), "name=a|b" (it has one of these values) or "entry_point=analyze".
    """
    choices = choices or getattr(check, "choices", ())
    declaration = Declaration(help, check, takes, metavar, choices, requires, excludes)
    return field(default=default, metadata={"declaration": declaration})


def validate_option(name: str, declaration: Declaration, value: Any) -> Any:
    """`value` in its stored form."""
    try:
        return declaration.check(value)
    except (TypeError, ValueError) as error:
        expected = str(error)
    raise OptionError(
        lambda syntax: f"{format_options({name: value}, syntax)} is not valid: expected {expected}."
    )


def require_choice(*choices: str) -> Check:
    return _ChoiceCheck(choices)


def parse_flag(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("True or False")
    return bool(value)


def parse_text(value: Any) -> str:
    """A column's name may be a number, as in a frame made from an array."""
    if not isinstance(value, str | int | float):
        raise ValueError("text")
    return str(value)


def parse_texts(value: Any) -> tuple[str, ...]:
    """One item or several."""
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return (parse_text(value),)
    return tuple(str(item) for item in value)


def require_integer(minimum: int) -> Check:
    def check_integer(value: Any) -> int:
        if isinstance(value, bool) or not hasattr(value, "__index__") or value < minimum:
            raise ValueError(f"a whole number, {minimum} or more")
        return int(value)

    return check_integer


def require_range(low: float, high: float) -> Check:
    """A number above `low` and at most `high`."""

    def check_range(value: Any) -> float:
        if isinstance(value, bool) or not hasattr(value, "__float__") or not low < value <= high:
            limit = "" if high == float("inf") else f" and at most {high:g}"
            raise ValueError(f"a number above {low:g}{limit}")
        return float(value)

    return check_range
