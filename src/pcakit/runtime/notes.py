"""Decisions and cautions, as sentences for the user."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, Self

from pcakit.runtime.advice import Advice, Remedy, Syntax

type NoteKind = Literal["read", "prepared", "caution", "skipped"]

_CONTROL_CODES = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Note(str):
    """A statement and its advice. As a string, it spells options as Python keywords.

    Attributes
    ----------
    statement : str
        What was found or done, without the advice.
    kind : {"read", "prepared", "caution", "skipped"}
        How the input was understood; what was done to the numbers before the PCA; a reason to
        doubt the result; work that was left out.
    remedies : tuple of dict
        Keywords that act on the note when merged into those of the call, the likeliest first.
    redacted : str or None
        What a saved model stores in place of a statement that names samples or quotes the input.
        An empty string stores nothing; None stores the statement.
    """

    statement: str
    kind: NoteKind
    advice: Advice
    redacted: str | None

    def __new__(
        cls,
        statement: str,
        kind: NoteKind = "read",
        *,
        hint: str = "",
        remedies: Iterable[Remedy] = (),
        redacted: str | None = None,
    ) -> Self:
        advice = Advice(hint, tuple(remedies))
        note = super().__new__(cls, advice.append_to(statement, "keywords"))
        note.statement, note.kind, note.advice, note.redacted = statement, kind, advice, redacted
        return note

    @property
    def remedies(self) -> tuple[Remedy, ...]:
        return self.advice.remedies

    def render(self, syntax: Syntax) -> str:
        """The statement and the advice, with options spelled as "keywords", "flags" or "labels"."""
        return self.advice.append_to(self.statement, syntax)


def format_names(names: Sequence[object], max_count: int = 8, total: int = 0) -> str:
    """'a, b and c', truncated to `max_count` names. `total` is the length of the full list, if
    `names` is only its start."""
    listed = [str(name) for name in names[:max_count]]
    if omitted_count := max(total, len(names)) - len(listed):
        listed.append(f"{omitted_count:,} more")
    return " and ".join([", ".join(listed[:-1]), listed[-1]] if len(listed) > 1 else listed)


def format_count(count: float, noun: str) -> str:
    """'1 row', '2,000 rows'."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def format_size(n_bytes: float) -> str:
    """'1.5 GB'."""
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if n_bytes >= size:
            return f"{n_bytes / size:,.1f} {unit}"
    return f"{n_bytes / 1e3:,.1f} kB"


def escape_control_codes(text: object) -> str:
    """Text for a terminal, which control codes could redraw."""
    return _CONTROL_CODES.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))
