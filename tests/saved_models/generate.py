"""Save a model of each kind with its results, using whichever pcakit release is importable.

Usage: python generate.py OUTPUT_DIRECTORY
"""

import json
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

import pcakit

NEW_ROWS = pd.read_csv(Path(__file__).with_name("new_rows.csv"), index_col=0)[list("abcdef")]
NEW_LABELS = {"run": list("xyxyx"), "soil": ["clay", "clay", "sand", "loam", "sand"]}


def iter_models(directory):
    rng = np.random.default_rng(1)
    values = np.exp(2 + 0.2 * rng.normal(size=(24, 2)) @ rng.normal(size=(2, 6)))
    values *= rng.uniform(0.9, 1.1, values.shape)
    table = pd.DataFrame(values, [f"S{number}" for number in range(24)], list("abcdef"))
    incomplete = table.mask(rng.random(table.shape) < 0.08)
    mostly_missing = incomplete.assign(b=table["b"].iloc[:5])
    for scale in ("center", "none", "pareto", "range"):
        yield f"scale_{scale}", pcakit.fit(table, 2, scale=scale)
    for method in ("sum", "median", "pqn", "snv", "clr"):
        yield f"normalize_{method}", pcakit.fit(table, 2, normalize=method)
    yield "log", pcakit.fit(table, 2, log=2, log_offset=1)
    yield "log_then_snv", pcakit.fit(table, 2, normalize="snv", log="e")
    yield "sum_then_log", pcakit.fit(table, 2, normalize="sum", log=10)
    yield "clr_offset", pcakit.fit(table, 2, normalize="clr", log_offset=0.5)
    yield "smoothed_log", pcakit.fit(table, 2, smooth=5, log=10)
    yield "derivative", pcakit.fit(table, 2, smooth=5, smooth_order=3, derivative=1, log=10)
    yield "imputed", pcakit.analyze(incomplete.assign(f=1.5), 2).model
    yield "imputed_uncentered", pcakit.fit(incomplete, 2, scale="none")
    yield "imputed_means", pcakit.fit(incomplete, 2, impute_rank=0)
    yield "dropped_column", pcakit.fit(mostly_missing, 2, missing="drop", normalize="sum")
    yield "unnamed_dropped_column", pcakit.fit(mostly_missing.to_numpy(), 2)
    yield "weighted", pcakit.analyze(table, 2, sample_weight=rng.uniform(1, 9, 24)).model
    yield "all_components", pcakit.analyze(table, 6).model
    yield "sparse", pcakit.fit(sparse.csr_array(values * (values > 7)), 2)
    yield "from_matrix", pcakit.from_matrix(table.cov(), 2, n_samples=24, mean=table.mean())
    yield "kernel_linear", pcakit.fit_kernel(table, 2, kernel="linear")
    yield "kernel_polynomial", pcakit.fit_kernel(incomplete, 2, kernel="polynomial", log=10)
    yield "kernel_landmarks", pcakit.fit_kernel(table, 2, landmarks=10)
    yield "kernel_precomputed", pcakit.fit_kernel(np.corrcoef(values.T), 2, kernel="precomputed")
    yield "two_targets", pcakit.regress(incomplete, ["e", "f"], 2, log=10).model
    table.to_csv(directory / "table.csv", index_label="sample")
    yield "reading_options", pcakit.fit(directory / "table.csv", 2, id="sample", na=["-999"])
    if hasattr(pcakit.Model, "patterns"):
        yield from iter_format_2_models(table, rng)


def iter_format_2_models(table, rng):
    labelled = table.assign(**{name: np.resize(rows, 24) for name, rows in NEW_LABELS.items()})
    yield "counts", pcakit.fit(table.round(), 2, counts=True, max_variables=4)
    yield "hellinger", pcakit.fit(table, 2, normalize="hellinger", missing="mean")
    yield "log_columns", pcakit.fit(table, 2, log_columns=["a", "e"], variable_weight={"b": 3})
    yield "batches", pcakit.analyze(labelled, 2, center_by="run").model
    yield "categories", pcakit.analyze(labelled, 2, categorical=list(NEW_LABELS)).model
    yield "index", pcakit.analyze(table, 2, whiten=True, rotate="oblimin", n_quantiles=3).model
    yield "robust", pcakit.fit(table, 2, robust=True)
    field = np.exp(rng.normal(2, 0.2, (24, 6)))
    yield "column_labels", pcakit.fit(pd.DataFrame(field, columns=NEW_ROWS.columns.rename("x")), 2)


def compute_results(model):
    """What a model must go on giving for the new rows."""
    is_precomputed = "precomputed" in repr(model)
    rows = NEW_ROWS.fillna(1.0) if is_precomputed else NEW_ROWS
    rows = rows.to_numpy() if model.variables[0] == "V1" else rows
    if "run=x" in model.variables or any("batches in run" in note for note in model.notes):
        rows = rows.assign(**NEW_LABELS)
    results = {}
    if getattr(model, "rotation", None):
        results["rotated_scores"] = model.transform_rotated(rows)
        results["quantiles"] = model.assign_quantiles(rows)
    if hasattr(model, "predict"):
        results["predictions"] = model.predict(rows)
    else:
        results["scores"] = model.transform(rows)
        if not is_precomputed:
            results["reconstruction"] = model.inverse_transform(results["scores"])
    if getattr(getattr(model, "pca", model), "limits", None):
        results["distances"] = model.screen(rows)[["t2", "t2_limit", "q", "q_limit"]]
    return {name: np.asarray(values) for name, values in results.items()}


def main(output_directory):
    warnings.simplefilter("ignore", pcakit.PcakitWarning)
    lines = []
    with TemporaryDirectory() as directory:
        for name, model in iter_models(Path(directory)):
            model.save(output_directory / f"{name}.npz")
            results = {key: values.tolist() for key, values in compute_results(model).items()}
            expected = {"variables": model.variables, "n_samples": model.n_samples, **results}
            lines.append(f'"{name}": {json.dumps(expected)}')
    (output_directory / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
