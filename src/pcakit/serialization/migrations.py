"""Upgrade the records of earlier formats. A migration sees plain values, never a class."""

from typing import Any

from pcakit.serialization.format_1_limits import convert_limits
from pcakit.serialization.schema import FORMAT_VERSION

type Record = dict[str, Any]


def migrate_record(record: Record, kind: str, version: int) -> Record:
    """A model's record in the current format."""
    for source_version in range(version, FORMAT_VERSION):
        record = MIGRATIONS[source_version][kind](record)
    return record


def _migrate_pca_1(record: Record) -> Record:
    scaling, imputer = record["scaling"], record["gap_model"]
    preprocessor = _migrate_intake_1(record["intake"])
    if not preprocessor["steps"] and record["intake"]["kept"] is None:
        # The minima were not stored. A column whose mean is well above 0 is taken to be positive.
        mean, sd = scaling["mean"], scaling["sd"]
        preprocessor["input"]["low_minima"] = (mean - 4 * sd) * (mean < sd / 4)
    if imputer is not None:  # it worked in the model's scaling, always centred
        weights = imputer["weights"] * (scaling["sd"] > 0)[:, None]
        imputer = {
            **imputer,
            "weights": weights,
            "mean": scaling["mean"],
            "scale": scaling["scale"],
        }
    return {
        **record,
        "scaling": {**scaling, "indicator_count": 0},
        "preprocessor": preprocessor,
        "imputer": imputer,
        "limits": record["limits"] and convert_limits(record["limits"], scaling["n_samples"]),
        "whiten": False,
    }


def _migrate_kernel_1(record: Record) -> Record:
    linear = record["linear"] and _migrate_pca_1(record["linear"])
    return {**record, "preprocessor": _migrate_intake_1(record["intake"]), "linear": linear}


def _migrate_regression_1(record: Record) -> Record:
    return {**record, "pca": _migrate_pca_1(record["pca"])}


def _migrate_intake_1(intake: Record) -> Record:
    names, kept = intake["names"], intake["kept"]
    if names is not None and kept is not None:  # the names of omitted columns were not stored
        known = dict(zip(kept.tolist(), names, strict=True))
        names = [known.get(index, f"V{index + 1}") for index in range(intake["n_columns"])]
    steps = _migrate_steps_1(intake["preprocessing"]) if intake["preprocessing"] else []
    return {"input": {**intake, "names": names}, "steps": steps}


def _migrate_steps_1(settings: Record) -> list[Record]:
    method, steps = settings["normalize"], list[Record]()
    if method:
        reference = settings["reference"]
        steps.append(
            {"kind": "row_normalization", "method": method, "reference": reference, "total": 1.0}
        )
    if base := "e" if method == "clr" else settings["log"]:
        logarithm = {
            "base": base,
            "offset": settings["log_offset"],
            "keeps_zero": False,
            "names": [],
        }
        steps.insert(0 if method in ("snv", "clr") else 1, {"kind": "logarithm", **logarithm})
    if settings["smooth"]:
        steps.append(
            {
                "kind": "smoothing",
                "window_length": settings["smooth"],
                "degree": settings["smooth_order"],
                "derivative": settings["derivative"],
            }
        )
    return steps


MIGRATIONS = {
    1: {"pca": _migrate_pca_1, "kernel": _migrate_kernel_1, "regression": _migrate_regression_1}
}
