"""What the heading of a column indicates about its role."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from pcakit.runtime.arrays import Array

SAMPLE_WORDS = (
    "sample|specimen|subject|patient|participant|respondent|individual|probe|proben|muestra"
    "|amostra|echantillon|campione"
)
_COUNTED_WORDS = (
    "row|obs|observation|record|case|run|item|entry|serial|line|animal|mouse|vial|well|tube|spectrum"
    "|scan|injection|experiment|trial|test|student|customer|order|seq|sequence|lab|s|sl|sr|lfd"
)
_GROUP_WORDS = (
    "label|class|batch|group|replicate|rep|block|plate|lot|cluster|category|type|sex|gender"
    "|treatment|condition|site|station|plot|species|cultivar|variety|genotype|cohort|diagnosis"
    "|target|fold|region|zone|gruppe|klasse|charge nr|groupe|classe|grupo|clase|lote"
)
NUMBER_WORDS = "(?:no|nr|num|number|nummer|numero|n|#|id|code|name|label|index)"
# Each is matched against a normalized heading, and grouped by how much the values must confirm.
SAMPLE_NAME = re.compile(
    rf"(?:{SAMPLE_WORDS})s?(?: ?{NUMBER_WORDS})?|name|row ?names?|file ?(?:name)?"
)
IDENTIFIER = re.compile(
    rf"(?:.* )?(?:id|uid|identifier)|id .*|(?:{_COUNTED_WORDS}) ?{NUMBER_WORDS}"
    rf"|{NUMBER_WORDS} (?:de )?(?:{SAMPLE_WORDS})"
    r"|code|barcode|zip(?: ?code)?|post(?:al)? ?code|phone|accession|fips|isbn"
)
COUNTER = re.compile(rf"{NUMBER_WORDS}|{_COUNTED_WORDS}|idx|level 0|run order|injection order")
GROUP = re.compile(rf"(?:{_GROUP_WORDS})(?:e?s)?(?: ?{NUMBER_WORDS})?")
CERTAIN_GROUP = re.compile(rf"(?:labels?|class|batch|group|replicate)(?: ?{NUMBER_WORDS})?")
DATE = re.compile(r"(?:.* )?(?:date|datum|fecha|date ?time|time ?stamp)(?: (?:de|of) .*)?")
SPECTRAL_AXIS = re.compile(
    r"(?:.* )?(?:wave ?lengths?|wave ?numbers?|raman ?shift|chemical shift|2 ?theta|wellenlange"
    r"|wellenzahl)(?: .*)?|nm|cm 1"
)
LONG_VARIABLE = re.compile(
    r"(?:variable|analyte|parameter|feature|metabolite|compound|gene|element|indicator|measure"
    r"|trait|key|series|wavelength|wavenumber)(?: name| id| code)?"
)
LONG_VALUE = re.compile(
    r"(?:values?|result|concentration|conc|intensity|abundance|amount|reading|area|count)(?: .*)?"
)
UNNAMED = re.compile(r"|Unnamed: \d+(?:\.\d+)?|\.\.\.\d+|__index_level_\d+__")
# One search that spares a wide table's thousands of other names all the patterns above.
ANY_ROLE = re.compile(
    "|".join(f"(?:{kind.pattern})" for kind in (SAMPLE_NAME, IDENTIFIER, COUNTER, GROUP, DATE))
)

_ONE_DIGIT = str.maketrans("123456789", "0" * 9)  # the names of a wide table share a few forms
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[^\w#]+|_")
_AXIS_UNIT = "k?Da|amu|nm|[µμu]m|cm[-⁻^ ]{0,2}[1¹]|1/cm|ppm|k?eV|[kMGT]?Hz|m/z|°|Å"
_POSITION = re.compile(
    r"(?P<prefix>[^\W\d_]{0,12})[_ .]?(?P<number>-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)[_. ]?"
    rf"[(\[]?(?P<unit>{_AXIS_UNIT})?[)\]]?"
)


def normalize_heading(name: str) -> str:
    """'SampleNo.' and 'sample_no' both give 'sample no'."""
    if not name.isascii():
        name = "".join(
            c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
        )
    return " ".join(_WORD_BREAK.sub(" ", name).lower().split())


def may_indicate_role(name: str) -> bool:
    """Whether a heading may mark an identifier, a group or a date."""
    return _matches_any_role(name.translate(_ONE_DIGIT))


@lru_cache(maxsize=1024)
def _matches_any_role(form: str) -> bool:
    return bool(ANY_ROLE.fullmatch(normalize_heading(form)))


def normalize_whitespace(name: str) -> str:
    """A name without line breaks or stray spaces, and with each accent in one form."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def deduplicate_names(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Names made unique as 'a', 'a (2)'; and those that were repeated."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names), []
    counts: dict[str, int] = {}
    distinct = []
    for name in names:
        counts[name] = counts.get(name, 0) + 1
        while counts[name] > 1 and f"{name} ({counts[name]})" in taken:
            counts[name] += 1
        distinct.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return distinct, [name for name, count in counts.items() if count > 1]


def is_monotonic(values: Sequence[float]) -> bool:
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def extract_axis_unit(heading: str) -> str:
    """'Wavelength (nm)' gives 'nm'."""
    match = re.search(rf"(?<![^\W_])(?:{_AXIS_UNIT})(?![^\W_])", heading)
    return match[0] if match else ""


def parse_positions(names: Sequence[str]) -> tuple[Array | None, str]:
    """Where each variable lies along an axis, and its unit, if the names say: '900 nm', '902 nm'.

    A few other variables may stand among them; their position is NaN.
    """
    middle = _POSITION.fullmatch(names[len(names) // 2]) if len(names) >= 3 else None
    if not middle:
        return None, ""
    prefix, unit = middle["prefix"], middle["unit"] or ""
    # V1, V2, … only count the columns, but X900, X902, … is how R writes wavelengths.
    if prefix and not unit and (prefix.lower() not in ("x", "nm", "wl", "nir") or len(names) < 20):
        return None, ""
    positions = np.full(len(names), np.nan)
    for column, name in enumerate(names):
        match = _POSITION.fullmatch(name)
        if match and match["prefix"] == prefix and (match["unit"] or "") == unit:
            positions[column] = float(match["number"].replace(",", "."))
    known = positions[np.isfinite(positions)]
    is_numbering = not unit and known.size and known[0] in (0, 1) and (np.diff(known) == 1).all()
    if len(known) < max(3, 0.75 * len(names)) or is_numbering or not is_monotonic(known.tolist()):
        return None, ""
    return positions, unit
