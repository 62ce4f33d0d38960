"""The checks that apply to a fit, in the order in which their cautions are read."""

import pandas as pd

from pcakit.diagnostics.cautions import columns, components, rows
from pcakit.diagnostics.cautions.row_sample import build_row_sample
from pcakit.diagnostics.screening import Screening
from pcakit.fitting.pca import PcaFit
from pcakit.options import Options
from pcakit.runtime.advice import Remedy
from pcakit.runtime.notes import Note
from pcakit.sources.source import MemorySource


def find_cautions(
    fitted: PcaFit,
    options: Options,
    signal_count: int,
    screening: Screening | None,
    associations: pd.DataFrame | None,
    stream_sample: MemorySource | None,
) -> list[Note]:
    """`screening` and `associations` are None if the rows could be read only once."""
    model = fitted.model
    notes = [
        columns.check_dominant_variable(model, options),
        components.check_near_ties(model, options, signal_count),
    ]
    if options.matrix_sample_count:
        return list(filter(None, notes))
    if screening is None or associations is None:
        statement = (
            "Skipped the scores, the outliers and the checks that need the rows: the iterable "
            "could be read only once."
        )
        hint = "Pass a list, a file, or an object whose __iter__ restarts."
        return [*filter(None, notes), Note(statement, "skipped", hint=hint)]
    sample = build_row_sample(fitted, options, screening, stream_sample)
    if options.robust:
        notes.append(rows.check_coverage(sample, screening))
    else:
        notes += rows.check_extreme_values(sample, screening.samples)
    notes = [
        rows.check_symmetry(sample),
        columns.check_missing_codes(sample),
        *notes,
        columns.check_duplicates(sample) or columns.check_rounded_combination(sample),
        components.check_row_mean(sample),
        components.check_row_order(sample, screening.samples, associations),
    ]
    if model.complete and model.n_components == model.rank > 1:
        statement = "Every component was kept, so no residual is left and Q has no limit."
        notes.append(Note(statement, "skipped", remedies=[Remedy(n_components=model.rank - 1)]))
    return list(filter(None, notes))
