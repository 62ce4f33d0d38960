"""Models that were saved in each format still open, and give the results that they gave then."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from saved_models.generate import NEW_ROWS, compute_results

import pcakit
from pcakit.models.loading import CONSTRUCTORS
from pcakit.serialization.codec import get_keyword
from pcakit.serialization.schema import RECORDS

SAVED_MODELS = Path(__file__).parents[1] / "saved_models"
CASES = {
    f"{path.parent.name}/{name}": expected
    for path in sorted(SAVED_MODELS.glob("*/expected.json"))
    for name, expected in json.loads(path.read_text()).items()
}

pytestmark = pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")


@pytest.mark.parametrize("case", CASES)
def test_a_saved_model_gives_the_same_results_and_can_be_saved_again(case, tmp_path):
    original = pcakit.load(SAVED_MODELS / f"{case}.npz")
    original.save(tmp_path / "model.npz")
    for model in (original, pcakit.load(tmp_path / "model.npz")):
        expected = dict(CASES[case])
        assert model.variables == expected.pop("variables")
        assert model.n_samples == expected.pop("n_samples")
        assert model.notes == original.notes
        results = compute_results(model)
        assert results.keys() == expected.keys()
        for name, actual in results.items():
            if name == "reconstruction" and actual.shape[1] > len(expected[name][0]):
                actual = actual[:, ~np.isnan(actual).all(axis=0)]  # format 1 omitted these columns
            assert_allclose(actual, expected[name], rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    "path", sorted(SAVED_MODELS.glob("*/command/*.npz")), ids=lambda path: path.stem
)
def test_the_command_scores_a_saved_model_as_before(path):
    """Each CSV is what `pcakit transform` wrote for new_rows.csv when its model was saved."""
    model, expected = pcakit.load(path), pd.read_csv(path.with_suffix(".csv"), index_col=0)
    rows = model.preprocessor.open(SAVED_MODELS / "new_rows.csv", {})
    actual = pd.DataFrame(model.compute_output_columns(rows), expected.index)
    assert list(actual) == list(expected)
    assert_allclose(actual.astype(float), expected.astype(float), rtol=1e-6, atol=1e-9)


def test_reading_options_of_format_1_apply_to_new_files(tmp_path):
    model = pcakit.load(SAVED_MODELS / "format_1" / "reading_options.npz")
    NEW_ROWS.fillna(-999).to_csv(tmp_path / "rows.csv")
    expected = CASES["format_1/reading_options"]["scores"]
    assert_allclose(model.transform(tmp_path / "rows.csv"), expected)


@pytest.mark.parametrize("record_name", RECORDS)
def test_the_schema_stores_every_field_of_its_class(record_name):
    constructor = CONSTRUCTORS[record_name]
    keywords = {get_keyword(record_name, key) for key in RECORDS[record_name]}
    if is_dataclass(constructor):  # a kernel's function is code, which is never stored
        assert keywords == {field.name for field in fields(constructor)} - {"function"}
    else:
        assert record_name in ("scaling", "column_labels")
