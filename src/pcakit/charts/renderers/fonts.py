"""Installed fonts that cover the characters of users' names."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

from matplotlib import font_manager

DEFAULT_FAMILY = "DejaVu Sans"  # bundled with Matplotlib


def find_fallback_families(drawing: Any, families: Sequence[str]) -> list[str]:
    """The fewest further families that cover the characters of `drawing` which `families` lack."""
    return _find_covering_families(frozenset("".join(_iter_non_ascii(drawing))), tuple(families))


def _iter_non_ascii(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        if not value.isascii():
            yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _iter_non_ascii(item)
    elif is_dataclass(value):
        for field in fields(value):
            if field.name != "hover":
                yield from _iter_non_ascii(getattr(value, field.name))


@cache
def _find_covering_families(characters: frozenset[str], families: tuple[str, ...]) -> list[str]:
    missing = _find_missing({c for c in characters if c.isprintable()}, families)
    regular = {
        font.name
        for font in font_manager.fontManager.ttflist
        if font.weight == 400 and font.style == "normal"
    }
    # Last Resort has a box for every character, and emoji fonts hold bitmaps that do not scale.
    candidates = [name for name in regular if "Last Resort" not in name and "Emoji" not in name]
    candidates.sort(
        key=lambda name: (name != DEFAULT_FAMILY, "Sans" not in name, "Mono" in name, name)
    )
    covering = []
    for name in candidates:
        if missing and (remaining := _find_missing(missing, (name,))) != missing:
            covering.append(name)
            missing = remaining
    return covering


def _find_missing(characters: set[str], families: tuple[str, ...]) -> set[str]:
    path = font_manager.findfont(font_manager.FontProperties(family=list(families)))
    font = font_manager.get_font(path)
    return {character for character in characters if not font.get_char_index(ord(character))}
