"""Advice as data, which each front renders in its syntax: keywords in Python, flags in a shell,
and the labels of controls in the app."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import Formatter
from typing import Any, Literal

type Syntax = Literal["keywords", "flags", "labels"]
SYNTAXES: tuple[Syntax, ...] = ("keywords", "flags", "labels")

# For the options whose names mean little to someone who does not program.
_LABELS = {
    "categorical": "Categories",
    "id": "Name column",
    "log": "Logarithm",
    "metadata": "Sample sheet",
    "n_components": "Components",
    "n_quantiles": "Quantile groups",
    "na": "Missing-value codes",
    "real": "Real values",
    "rotate": "Rotation",
    "scale": "Scaling",
    "supplementary": "Samples set aside",
    "tol": "Tolerance",
    "transpose": "Samples are in columns",
}


class Remedy(dict[str, Any]):
    """Keywords that remove a problem when they are merged into those of the failed call.

    A list option carries its existing items too, and a value of None unsets the option. `purpose`
    tells alternatives apart, and completes the sentence "Use X ...": "if it is a missing value".
    """

    def __init__(self, purpose: str = "", /, **keywords: Any) -> None:
        super().__init__(keywords)
        self.purpose = purpose

    def render(self, syntax: Syntax) -> str:
        removed = [name for name, value in self.items() if value is None or value is False]
        added = {name: value for name, value in self.items() if name not in removed}
        clauses = [f"use {format_options(added, syntax)}"] if added else []
        clauses += [f"remove {format_reference(name, '', syntax)}" for name in removed]
        sentence = " ".join(filter(None, [" and ".join(clauses), self.purpose]))
        # A full stop directly after a flag would be pasted with it.
        ending = "" if syntax == "flags" and not self.purpose and not removed else "."
        return sentence[0].upper() + sentence[1:] + ending


@dataclass(frozen=True)
class Advice:
    """`remedies` are complete keyword sets, the likeliest first. `hint` is advice that needs a
    decision by the user: a constant sentence in which `{memory}` names an option and
    `{missing:drop}` an option with a value. Users' text never goes into a hint."""

    hint: str = ""
    remedies: tuple[Remedy, ...] = ()

    def render(self, syntax: Syntax) -> str:
        sentences = [remedy.render(syntax) for remedy in self.remedies]
        hint = "".join(
            literal + (format_reference(name, value or "", syntax) if name else "")
            for literal, name, value, _ in Formatter().parse(self.hint)
        )
        return " ".join(filter(None, [*sentences, hint]))

    def append_to(self, text: str, syntax: Syntax) -> str:
        return f"{text} {self.render(syntax)}" if self.hint or self.remedies else text


def format_flag(name: str) -> str:
    """The spelling of an option on the command line."""
    return "--" + name.replace("_", "-")


def format_label(name: str) -> str:
    """The label of an option's control in the app."""
    return _LABELS.get(name) or name.replace("_", " ").capitalize()


def format_options(options: Mapping[str, Any], syntax: Syntax) -> str:
    """`options` as text that can be pasted into a call or a shell."""
    if syntax == "keywords":
        return ", ".join(f"{name}={value!r}" for name, value in options.items())
    if syntax == "labels":
        return " and ".join(
            format_reference(name, ", ".join(map(str, _list_items(value))), syntax)
            for name, value in options.items()
        )
    import shlex

    words = []
    for name, value in options.items():
        flag = format_flag(name)
        for item in _list_items(value):
            if item is True:
                words.append(flag)
            else:
                text = _format_value(item)
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(words)


def _list_items(value: Any) -> Sequence[Any]:
    return value if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def _format_value(value: Any) -> str:
    """The command reads a fraction of the variance in positional notation only."""
    is_small = isinstance(value, float) and 1e-12 < value < 1e-3
    if is_small and float(f"{value:.20f}") == value:
        return f"{value:.20f}".rstrip("0")
    return str(value)


def format_reference(name: str, value: str, syntax: Syntax) -> str:
    """An option in a sentence, with its value unless that is empty."""
    is_bare = value in ("", "True")
    if syntax == "flags":
        return format_flag(name) if is_bare else f"{format_flag(name)} {value}"
    if syntax == "labels":
        return f"“{format_label(name)}”" if is_bare else f"“{format_label(name)}: {value}”"
    is_literal = is_bare or value.lstrip("-").replace(".", "", 1).isdecimal()
    return f"{name}={value if is_literal else repr(value)}"
