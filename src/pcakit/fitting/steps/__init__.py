"""Fitting the preprocessing steps to the training rows."""

from pcakit.options import Options


def has_numeric_steps(options: Options) -> bool:
    return bool(
        options.normalize
        or options.log
        or options.log_columns
        or options.smooth
        or options.derivative
        or options.center_by
        or options.max_variables
    )
