"""The bytes of a text table, from a file, a gzip file or a pipe, in a form that allows seeking."""

import gzip
import io
import os
import shutil
import tempfile
import weakref
import zlib
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes

from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_size

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PROBE_BYTES = 1 << 16
_COPY_BYTES = 1 << 20
# Tables of numbers shrink some 3 to 30 times.
_ALLOWED_EXPANDED_BYTES, _MAX_EXPANSION_RATIO = 250_000_000, 200


def decode_text(data: bytes, encoding: str | None, title: str) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    if encoding:
        try:
            return data.decode(encoding), encoding
        except UnicodeError as error:
            raise _build_decoding_error(title, error) from None
    # The library ranks decodings by their resemblance to prose, which says nothing about a table.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None:
        raise _build_decoding_error(title, "it is not UTF-8, UTF-16 or Windows Western")
    return str(match), match.encoding


def _build_decoding_error(title: str, cause: object) -> PcakitError:
    return PcakitError(
        f"{title} cannot be read as text ({cause}).",
        hint="If it is a table, name its encoding with {encoding}, or save it again as UTF-8.",
    )


class TemporaryFile:
    """A temporary file that is deleted with this object, by the process that created it."""

    def __init__(self) -> None:
        handle, name = tempfile.mkstemp(prefix="pcakit-")
        os.close(handle)
        self.path = Path(name)
        weakref.finalize(self, _delete_file, self.path, os.getpid())

    @classmethod
    def from_stream(cls, stream: IO[bytes]) -> "TemporaryFile":
        copy = cls()
        with copy.path.open("wb") as target:
            shutil.copyfileobj(stream, target, _COPY_BYTES)
        return copy


def _delete_file(path: Path, process_id: int) -> None:
    if process_id == os.getpid():
        path.unlink(missing_ok=True)


def decompress_gzip(path: Path, title: str) -> TemporaryFile:
    max_size = max(_ALLOWED_EXPANDED_BYTES, _MAX_EXPANSION_RATIO * path.stat().st_size)
    copy = TemporaryFile()
    try:
        with gzip.open(path) as stream, copy.path.open("wb") as target:
            while chunk := stream.read(_COPY_BYTES):
                target.write(chunk)
                if target.tell() > max_size:
                    raise PcakitError(
                        f"{title} expands to more than {format_size(max_size)}, the limit for a "
                        "gzip file of its size. Unpack it first."
                    )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise PcakitError(f"{title} is a damaged gzip file ({error}). Copy it again.") from None
    return copy


def transcode_if_needed(path: Path, encoding: str | None, title: str) -> TemporaryFile | None:
    """A UTF-8 copy of a large file, unless its bytes can already be cut at each line feed."""
    with path.open("rb") as stream:
        start = stream.read(_PROBE_BYTES)
        if encoding is None and start[:2] not in (b"\xff\xfe", b"\xfe\xff"):
            if b"\n" in start or b"\r" not in start:
                return None
            encoding = decode_text(start[: start.rindex(b"\r")], None, title)[1]
        stream.seek(0)
        copy = TemporaryFile()
        try:
            with copy.path.open("w", encoding="utf-8", newline="\n") as target:
                shutil.copyfileobj(
                    io.TextIOWrapper(stream, encoding or "utf-16"), target, _COPY_BYTES
                )
        except UnicodeError as error:
            raise _build_decoding_error(title, error) from None
    return copy
