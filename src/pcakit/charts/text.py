"""Users' names and numbers, formatted for display."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from os.path import commonprefix
from typing import Any

import numpy as np

from pcakit.runtime.notes import escape_control_codes

MILLISECONDS_PER_DAY = 86_400_000
_NONCHARACTERS = re.compile("[\ud800-\udfff\ufffe\uffff]")  # invalid in SVG and UTF-8


def replace_unprintable(text: object) -> str:
    """`text` with control codes escaped, as in `\\x1b`. Line breaks stay."""
    if (text := str(text)).isprintable():
        return text
    return _NONCHARACTERS.sub("\ufffd", "\n".join(map(escape_control_codes, text.split("\n"))))


def format_name(name: object) -> str:
    """A label as text: a date without its midnight, and a tuple without its punctuation."""
    if isinstance(name, tuple):
        return ", ".join(map(format_name, name))
    return str(name).removesuffix(" 00:00:00") if isinstance(name, datetime) else str(name)


def truncate_text(name: object, max_length: int = 28) -> str:
    """One line of at most `max_length` characters. The end stays, as names often differ there."""
    text = _format_line(name)
    if len(text) <= max_length:
        return text
    tail_length = max_length // 3
    return f"{text[: max_length - tail_length - 1]}…{text[-tail_length:]}"


def truncate_names(names: Iterable[object], max_length: int = 28) -> list[str]:
    """As `truncate_text`, but names that differ stay different."""
    lines = [_format_line(name) for name in names]
    collisions = defaultdict(list)
    for line in dict.fromkeys(line for line in lines if len(line) > max_length):
        collisions[truncate_text(line, max_length)].append(line)
    truncated: dict[str, str] = {}
    for text, group in collisions.items():
        texts = _excerpt_differences(group, max_length) if len(group) > 1 else [text]
        truncated.update(zip(group, texts, strict=True))
    return [truncated.get(line, line) for line in lines]


def _format_line(name: object) -> str:
    return replace_unprintable(format_name(name).replace("\n", " "))


def _excerpt_differences(lines: Sequence[str], max_length: int) -> list[str]:
    """Each line's start, and the part at which it first differs from its most similar line."""
    ordered = sorted(lines)
    neighbors = zip(["", *ordered[:-1]], ordered, [*ordered[1:], ""], strict=True)
    head_length = max_length // 4
    width = max_length - head_length - 2
    excerpts = {}
    for before, line, after in neighbors:
        offset = max(len(commonprefix([line, other])) for other in (before, after))  # noqa: RUF071
        start = max(offset - width // 2, head_length)
        start = max(line.find(" ", start, offset) + 1, start)
        head = line[:head_length] + "…" * (start > head_length)
        excerpts[line] = head + line[start : start + width] + "…" * (start + width < len(line))
    if len(set(excerpts.values())) == len(lines):
        return [excerpts[line] for line in lines]
    return [
        f"{truncate_text(excerpts[line], max_length - len(str(number)) - 2)} #{number}"
        for number, line in enumerate(lines, 1)
    ]


def estimate_text_width(text: str, font_size: float) -> float:
    """A slight overestimate of the widest line in a sans-serif font, in the unit of `font_size`."""
    return font_size * max(sum(map(_estimate_character_width, line)) for line in text.split("\n"))


def _estimate_character_width(character: str) -> float:
    if character in "iljI.,:;|!' ":
        return 0.32
    if character in "ftr()-[]/":
        return 0.41
    if character in "mwMW%@…<>=+#&" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.74 if character.isupper() else 0.635


def join_sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def format_percent(share: float) -> str:
    """Never rounded up to 100% or down to 0%."""
    if 0.9995 <= share < 1 - 1e-12:
        return ">99.9%"
    return f"{share:.1%}" if share >= 0.0005 else "<0.1%"


def format_number(value: float) -> str:
    """Four significant digits, with no exponent below 1e10."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e10 else f"{value:z.4g}"


def format_axis_title(name: object, unit: str | None = None) -> str:
    """'mass (g)'. A unit that `name` already ends with is not repeated."""
    title = truncate_text(name, 40)
    if not unit or str(name).endswith((f"({unit})", f"[{unit}]")):
        return title
    return f"{title} ({truncate_text(unit, 16)})"


def format_component_titles(shares: Iterable[float], prefix: str = "PC") -> list[str]:
    """'PC1 (36.2%)', …"""
    return [f"{prefix}{number} ({format_percent(share)})" for number, share in enumerate(shares, 1)]


def format_days(days: Any) -> list[str]:
    """Days since 1970-01-01 as ISO 8601 text, which omits a zero time of day."""
    times = np.round(np.asarray(days, float) * MILLISECONDS_PER_DAY).astype("datetime64[ms]")
    return np.strings.replace(np.datetime_as_string(times, unit="auto"), "T", " ").tolist()
