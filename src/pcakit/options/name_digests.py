"""Digests that select a column without naming it, for a command that is shown to other people."""

import hashlib
import re
import unicodedata

DIGEST = re.compile(r"#[0-9a-f]{10}")


def digest_names(item: str) -> str:
    """A name, comma list or range with each name as a digest. A pattern with * is unchanged.

    A name that contains a comma or a colon becomes several digests, whichever way it is meant.
    """
    return re.sub(r"[^,:]+", lambda match: _digest_name(match[0]), item)


def _digest_name(name: str) -> str:
    if "*" in name or DIGEST.fullmatch(name):
        return name
    folded = unicodedata.normalize("NFC", " ".join(name.split())).casefold()
    return folded and "#" + hashlib.sha256(folded.encode(errors="replace")).hexdigest()[:10]
