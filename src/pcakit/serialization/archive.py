"""The model file: an .npz of arrays with a versioned JSON header, and no pickle."""

import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.atomic import check_writable, open_atomically
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.version import __version__
from pcakit.serialization.codec import Constructors, decode_value, encode_value
from pcakit.serialization.migrations import migrate_record
from pcakit.serialization.schema import FORMAT_VERSION, MODEL_KINDS

MAX_EXPANSION = 200  # arrays are stored uncompressed; a file repacked by hand may shrink a little


class NewerFormatError(PcakitError):
    pass


def write_model(model: Any, kind: str, path: str | os.PathLike[str], overwrite: bool) -> None:
    if not overwrite:
        _protect_other_file(Path(path).expanduser())
    arrays: dict[str, Any] = {}
    header = {
        "format": "pcakit",
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "kind": kind,
        "model": _extract_arrays(encode_value(model, kind), "model", arrays),
    }
    with open_atomically(path) as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def _protect_other_file(path: Path) -> None:
    """Such as the table that was fitted. An .npz file may be a damaged model, so it is replaced."""
    check_writable(path)
    if path.suffix != ".npz" and path.is_file() and path.stat().st_size and not is_model_file(path):
        raise PcakitError(
            f"{path} exists and is not a pcakit model.",
            hint="Or choose another path.",
            remedies=[Remedy("to replace it", overwrite=True)],
        )


def is_model_file(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "header.npy" in archive.namelist()


def read_model(path: str | os.PathLike[str], constructors: Constructors) -> Any:
    """The model in a file of any released format. `constructors` build each record."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise PcakitError(f"There is no model file {file}. Check the path.")
    try:
        kind, record = _read_record(file)
        model = decode_value(record, kind, constructors)
        model.validate()
    except NewerFormatError:
        raise
    except Exception as error:  # zipfile, zlib, json and NumPy raise different errors for damage
        raise PcakitError(
            f"{file} is damaged or is not a pcakit model ({error}). Fit and save the model again."
        ) from error
    return model


def _read_record(file: Path) -> tuple[str, dict[str, Any]]:
    with zipfile.ZipFile(file) as archive:
        unpacked_size = sum(member.file_size for member in archive.infolist())
    if unpacked_size > MAX_EXPANSION * file.stat().st_size:
        raise ValueError("it unpacks to far more than its size")
    with np.load(file, allow_pickle=False) as arrays:
        header = json.loads(arrays["header"].tobytes())
        if header["format"] != "pcakit":
            raise ValueError("its header names another format")
        kind, version = header["kind"], header["version"]
        if version > FORMAT_VERSION:
            raise NewerFormatError(
                f"{file} has model format version {version}, from a newer pcakit than this one "
                f"({__version__}), which reads up to {FORMAT_VERSION}. Upgrade."
            )
        if kind not in MODEL_KINDS:
            raise ValueError(f"{kind!r} is not a kind of model")
        return kind, migrate_record(_insert_arrays(header["model"], arrays), kind, version)


def _extract_arrays(tree: Any, name: str, arrays: dict[str, Array]) -> Any:
    """`tree` with a reference in place of each array, which is added to `arrays`."""
    if isinstance(tree, np.ndarray):
        arrays[name] = tree
        return {"array": name}
    if isinstance(tree, dict):
        return {key: _extract_arrays(item, f"{name}.{key}", arrays) for key, item in tree.items()}
    if isinstance(tree, list) and tree and isinstance(tree[0], dict):
        return [_extract_arrays(item, f"{name}.{i}", arrays) for i, item in enumerate(tree)]
    return tree


def _insert_arrays(tree: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(tree, list):
        return [_insert_arrays(item, arrays) for item in tree]
    if not isinstance(tree, dict):
        return tree
    # A mapping keyed by variables may hold one named "array", but never a member's name.
    if len(tree) == 1 and str(tree.get("array")).startswith("model."):
        return arrays[tree["array"]]
    return {key: _insert_arrays(item, arrays) for key, item in tree.items()}
