"""The app's controls, generated from the option declarations."""

from collections.abc import Mapping
from typing import Any

from pcakit.options import ANALYZE, GROUP_TITLES, Options, get_declarations
from pcakit.options.field import Declaration
from pcakit.runtime.advice import format_label
from pcakit.runtime.errors import PcakitError

# These controls are always in view. The others are folded away, under their group's title.
PROMINENT_OPTIONS = {
    "table": ("sheet", "transpose", "metadata"),
    "common": ("scale", "log", "n_components", "group", "rotate", "clusters", "categorical"),
    "samples": ("supplementary",),
}
SUGGESTIONS = {
    "n_components": ("auto", "2", "3", "5", "80%", "parallel", "kaiser"),
    "clusters": ("auto", "2", "3", "4"),
    "categorical": ("all",),
}
# The browser may not make the server connect to an address.
DECLARATIONS = {name: item for name, item in ANALYZE.declarations.items() if name != "scheduler"}


def describe_panels() -> list[dict[str, Any]]:
    """Each panel's controls, with the `container` on the page that holds it."""
    prominent = {name for names in PROMINENT_OPTIONS.values() for name in names}
    panels = [(container, "", list(names)) for container, names in PROMINENT_OPTIONS.items()]
    for group, title in GROUP_TITLES.items():
        names = [
            name for name in get_declarations(group) if name in DECLARATIONS.keys() - prominent
        ]
        panels.append(("more", title, names))
    return [
        {"container": container, "title": title, "controls": list(map(_describe_control, names))}
        for container, title, names in panels
        if names
    ]


def is_allowed(name: str, value: Any) -> bool:
    """Whether the browser may set this. It can remove a file, but adds one only by uploading it."""
    if name not in DECLARATIONS or (DECLARATIONS[name].takes_path and value is not None):
        return False
    items = value if isinstance(value, list | tuple) else [value]
    return value is None or all(isinstance(item, str | int | float) for item in items)


def merge_keywords(keywords: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`keywords` with the browser's `changes`. An empty value unsets an option."""
    for name, value in changes.items():
        if not is_allowed(name, value):
            raise PcakitError(f"The option {name!r} cannot be set to this value in the app.")
    merged = {**keywords, **changes}
    return {name: value for name, value in merged.items() if value not in (None, "", [], ())}


def _describe_control(name: str) -> dict[str, Any]:
    declaration = DECLARATIONS[name]
    return {
        "name": name,
        "label": format_label(name),
        "help": declaration.help,
        "kind": _choose_control_kind(declaration, name in SUGGESTIONS),
        "choices": SUGGESTIONS.get(name, declaration.choices),
        "isOffByDefault": getattr(Options, name) is None and name not in SUGGESTIONS,
        "offersColumns": declaration.metavar in ("COLUMN", "NAMES", "VARIABLE"),
    }


def _choose_control_kind(declaration: Declaration, is_open_ended: bool) -> str:
    if declaration.takes_path:
        return "file"
    if declaration.takes is not str:
        return {bool: "flag", list: "list", int: "number", float: "number"}[declaration.takes]
    is_choice = declaration.choices or declaration.metavar in ("COLUMN", "SHEET")
    return "choice" if is_choice and not is_open_ended else "text"
