"""Convert objects to and from the trees of JSON values and arrays that the schema describes."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from pcakit.runtime.notes import Note
from pcakit.serialization.schema import ATTRIBUTES, RECORDS, STEPS

type Constructors = Mapping[str, Callable[..., Any]]

SCALAR_TYPES: dict[str, type] = {"int": int, "float": float, "bool": bool, "text": str}
ARRAY_KINDS = {"array": "fiub", "label_array": "fiubUSMm"}


def encode_value(value: Any, type_name: str) -> Any:
    if type_name.endswith("?"):
        return None if value is None else encode_value(value, type_name[:-1])
    if type_name.endswith("[]"):
        return [encode_value(item, type_name[:-2]) for item in value]
    if type_name.endswith("{}"):
        return {key: encode_value(item, type_name[:-2]) for key, item in value.items()}
    if type_name in SCALAR_TYPES:
        return SCALAR_TYPES[type_name](value)
    if type_name == "step":
        return {"kind": value.kind, **encode_value(value, value.kind)}
    if type_name == "notes":
        return _encode_notes(value)
    if type_name not in RECORDS:
        return value
    return {
        key: encode_value(_get_attribute(value, type_name, key), field_type)
        for key, field_type in RECORDS[type_name].items()
    }


def decode_value(value: Any, type_name: str, constructors: Constructors) -> Any:
    """The schema decides what is built: the file never names a class."""
    if type_name.endswith("?"):
        return None if value is None else decode_value(value, type_name[:-1], constructors)
    if type_name.endswith("[]"):
        items = _require_type(value, list)
        return tuple(decode_value(item, type_name[:-2], constructors) for item in items)
    if type_name.endswith("{}"):
        return {
            key: decode_value(value[key], type_name[:-2], constructors)
            for key in _require_type(value, dict)
        }
    if type_name in SCALAR_TYPES:
        return _require_type(value, SCALAR_TYPES[type_name])
    if type_name in ARRAY_KINDS:
        if _require_type(value, np.ndarray).dtype.kind not in ARRAY_KINDS[type_name]:
            raise TypeError(f"an array holds {value.dtype}")
        return value
    if type_name == "json":
        return value
    if type_name == "notes":
        return tuple(Note(note["text"], note["kind"]) for note in _require_type(value, list))
    if type_name == "step":
        type_name = STEPS[STEPS.index(value["kind"])]
    keywords = {
        get_keyword(type_name, key): decode_value(value.get(key), field_type, constructors)
        for key, field_type in RECORDS[type_name].items()
    }
    return constructors[type_name](**keywords)


def get_keyword(record_name: str, key: str) -> str:
    """The constructor's keyword for a stored key."""
    path = ATTRIBUTES.get((record_name, key), key)
    return key if path.endswith("()") else path.rpartition(".")[2]


def _get_attribute(instance: Any, record_name: str, key: str) -> Any:
    path = ATTRIBUTES.get((record_name, key), key)
    value = attrgetter(path.removesuffix("()"))(instance)
    return value() if path.endswith("()") else value


def _encode_notes(notes: tuple[Note, ...]) -> list[dict[str, str]]:
    """A model is sent to other people, so it holds each note's redacted form."""
    texts = (str(note) if note.redacted is None else note.redacted for note in notes)
    return [
        {"text": text, "kind": note.kind} for text, note in zip(texts, notes, strict=True) if text
    ]


def _require_type(value: Any, expected: type) -> Any:
    if not isinstance(value, (int, float) if expected is float else expected):
        raise TypeError(f"{value!r:.40} is not {expected.__name__}")
    return value
