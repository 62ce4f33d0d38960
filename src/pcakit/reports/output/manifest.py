"""The record of what pcakit wrote in a directory, and for which command and input."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

MANIFEST_NAME = ".pcakit-files.json"


@dataclass(frozen=True)
class Manifest:
    checksums: dict[str, list[str]] = field(default_factory=dict)  # by relative path
    subcommand: str = ""
    input_digests: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, directory: Path) -> Self:
        """With no manifest that can be read, no file counts as pcakit's."""
        try:
            record = json.loads((directory / MANIFEST_NAME).read_text())
            if "checksums" not in record:  # version 0.1 wrote only the checksums
                subcommand = "regress" if "coefficients.csv" in record else "analyze"
                record = {"checksums": record, "subcommand": subcommand, "input_digests": []}
            checksums = {
                name: list(values)
                for name, values in dict(record["checksums"]).items()
                if (directory / name).resolve().is_relative_to(directory.resolve())
            }
            return cls(checksums, str(record["subcommand"]), list(record["input_digests"]))
        except (OSError, ValueError, TypeError, KeyError):
            return cls()

    def write(self, directory: Path) -> None:
        (directory / MANIFEST_NAME).write_text(json.dumps(asdict(self)))

    def list_unedited(self, directory: Path) -> list[str]:
        """The files that are still as pcakit wrote them."""
        return [name for name in self.checksums if self.is_unedited(directory, name)]

    def is_unedited(self, directory: Path, name: str) -> bool:
        path = directory / name
        is_regular = name in self.checksums and path.is_file() and not path.is_symlink()
        return is_regular and compute_checksum(path) in self.checksums[name]


def compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
