"""What a model file holds. The classes may change freely; a change here needs a migration.

Each record maps its stored keys to their types:

- "int", "float", "bool", "text", "json" and "array" (a member of the archive), or a record's name
- "T?" may be null or absent, "T[]" is a list, and "T{}" is an object with any keys
- "step" is any record of STEPS, with its name under the key "kind"
"""

FORMAT_VERSION = 2
MODEL_KINDS = ("pca", "kernel", "regression")
STEPS = (
    "logarithm",
    "row_normalization",
    "smoothing",
    "batch_centering",
    "column_selection",
    "category_encoding",
)

RECORDS: dict[str, dict[str, str]] = {
    "pca": {
        "weights": "array",
        "spectrum": "array",
        "complete": "bool",
        "scaling": "scaling",
        "preprocessor": "preprocessor",
        "convergence": "convergence",
        "notes": "notes",
        "imputer": "imputer?",
        "limits": "limits?",
        "sample_size": "sample_size?",
        "whiten": "bool",
        "rotation": "rotation?",
        "quantile_cuts": "array?",
        "alarm_limits": "alarm_limits?",
    },
    "regression": {"pca": "pca", "targets": "text[]", "slopes": "array", "level": "array"},
    "kernel": {
        "kernel": "kernel_function",
        "n_components": "int",
        "spectrum": "array",
        "total_variance": "float",
        "n_samples": "float",
        "preprocessor": "preprocessor",
        "convergence": "convergence",
        "linear": "pca?",
        "expansion": "expansion?",
        "example_rows": "array?",
        "example_scores": "array?",
        "approximate": "bool",
        "notes": "notes",
    },
    "kernel_function": {"name": "text", "gamma": "float?", "degree": "float", "coef0": "float"},
    "expansion": {"basis": "array?", "dual": "array", "offset": "array"},
    "scaling": {
        "method": "text",
        "indicator_count": "int",
        "variable_weights": "array?",
        "n_samples": "float",
        "mean": "array",
        "remainder": "array",
        "sd": "array",
        "scale": "array",
    },
    "convergence": {"solver": "text", "reason": "text", "passes": "int", "residual": "float?"},
    "imputer": {"weights": "array", "shrinkage": "array", "mean": "array", "scale": "array"},
    "limits": {
        "alpha": "float",
        "t2_limit": "float",
        "q_limit": "float?",
        "t2_fence": "float",
        "q_fence": "float?",
        "standardized_q_fence": "float?",
        "constant_tolerance": "float",
        "adjusts_for_missing": "bool",
    },
    "alarm_limits": {"predictor": "imputer", "center": "array", "sd": "array", "limit": "array"},
    "sample_size": {"weight_kind": "text", "row_count": "int", "effective_count": "float"},
    "rotation": {"method": "text", "score_weights": "array"},
    "preprocessor": {"input": "input", "steps": "step[]"},
    "input": {
        "n_columns": "int",
        "names": "text[]?",
        "kept": "array?",
        "reading": "json{}",
        "conventions": "conventions?",
        "column_labels": "column_labels?",
        "low_minima": "array?",
    },
    "conventions": {"undetected_values": "float{}", "units": "text{}", "notations": "text{}"},
    "column_labels": {"arrays": "label_array{}"},
    "logarithm": {
        "base": "text",
        "offset": "float",
        "keeps_zero": "bool",
        "columns": "array?",
        "names": "text[]",
    },
    "row_normalization": {"method": "text", "reference": "array?", "total": "float"},
    "smoothing": {"window_length": "int", "degree": "int", "derivative": "int"},
    "batch_centering": {
        "column": "text",
        "batches": "text[]",
        "means": "array",
        "overall_mean": "array",
    },
    "column_selection": {"indices": "array", "criterion": "text"},
    "category_encoding": {
        "variables": "text[]",
        "levels": "text[][]",
        "ignored_levels": "text[][]",
        "shares": "array",
        "is_sparse": "bool",
    },
}

# The attribute that holds a stored key, where the names differ. Its last part is the keyword of
# the record's constructor. A trailing "()" calls it, and the stored key is then the keyword.
ATTRIBUTES = {
    ("preprocessor", "input"): "schema",
    ("scaling", "indicator_count"): "method.indicator_count",
    ("scaling", "variable_weights"): "method.variable_weights",
    ("column_labels", "arrays"): "to_arrays()",
}
