"""The errors and the warning that input can cause."""

import importlib
from collections.abc import Callable, Iterable
from types import ModuleType

from pcakit.runtime.advice import SYNTAXES, Advice, Remedy, Syntax


class PcakitError(ValueError):
    """Input that cannot be analysed.

    Attributes
    ----------
    cause : str
        What is wrong, and where.
    remedies : tuple of dict
        Keywords that remove the cause when merged into those of the call, the likeliest first.
    """

    def __init__(self, cause: str, *, hint: str = "", remedies: Iterable[Remedy] = ()) -> None:
        super().__init__(cause)
        self.cause, self.advice = cause, Advice(hint, tuple(remedies))

    @property
    def remedies(self) -> tuple[Remedy, ...]:
        return self.advice.remedies

    def render(self, syntax: Syntax) -> str:
        """The cause and the advice, with options spelled as "keywords", "flags" or "labels"."""
        return self.advice.append_to(self.render_cause(syntax), syntax)

    def render_cause(self, syntax: Syntax) -> str:
        return self.cause

    def __str__(self) -> str:
        return self.render("keywords")


class OptionError(PcakitError):
    """An error whose cause names options, and so is spelled differently in each syntax."""

    def __init__(
        self, format_cause: Callable[[Syntax], str], *, remedies: Iterable[Remedy] = ()
    ) -> None:
        super().__init__(format_cause("keywords"), remedies=remedies)
        self._causes = {syntax: format_cause(syntax) for syntax in SYNTAXES}

    def render_cause(self, syntax: Syntax) -> str:
        return self._causes[syntax]

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._causes.__getitem__,), vars(self)


class NotFiniteError(PcakitError):
    """A pass met a NaN or an infinity. The caller that has the labels reports the cell."""


class PcakitWarning(UserWarning):
    """The data was changed to make the fit possible, such as by imputing missing values."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PcakitError(
            f"This needs {module}, which is not installed. "
            f'In the pcakit directory, run: pip install ".[{extra}]"'
        ) from error
