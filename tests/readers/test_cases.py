"""The shared tables: published layouts give their listed shape, and real tables are unchanged."""

import numpy as np
import pandas as pd
import pytest

from pcakit.options import FIT, Options
from pcakit.readers.files import open_files
from pcakit.runtime.errors import PcakitError

LEVELS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def read_path(path, **options):
    return open_files(path, Options.from_keywords(FIT, options)).read()


def check_table(table, shape, eigenvalue):
    assert table.values.shape == shape
    if eigenvalue:
        largest = np.linalg.eigvalsh(np.corrcoef(table.values.T))[-1]
        assert largest == pytest.approx(eigenvalue, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "options", "shape", "eigenvalue"),
    [
        ("header_of_masses.csv", {}, (10, 12), None),
        ("error_columns.csv", {}, (20, 4), None),
        ("unnamed_rsd_columns.csv", {"transpose": True}, (6, 7), None),
        ("counter_shuffled.csv", {}, (24, 4), None),
        ("counter_reading_no.csv", {}, (24, 5), None),
        ("design_codes.csv", {}, (36, 4), None),
        ("labels_beside_spectrum.csv", {}, (18, 14), None),
        ("flagged_values.tsv", {}, (20, 6), None),
        ("worded_answers.csv", {"ordinal_levels": LEVELS}, (25, 6), None),
        ("stata_table.dta", {}, (15, 4), None),
        ("code_row_under_header.csv", {}, (24, 6), 3.1135),
        ("subtotal_rows.csv", {}, (21, 5), 1.9384),
        ("descriptor_block_above_header.csv", {}, (25, 4), 2.1861),
        ("axis_column_as_sample.txt", {"transpose": True}, (8, 40), 20.6779),
        ("dash_for_zero.csv", {"zero": "-"}, (30, 6), 3.6437),
        ("magnitude_suffixes.csv", {}, (20, 4), 2.7902),
    ],
)
def test_a_published_layout_is_read(cases, name, options, shape, eigenvalue):
    check_table(read_path(cases / name, **options), shape, eigenvalue)


@pytest.mark.parametrize(
    ("name", "shape", "eigenvalue"),
    [
        ("features_in_rows_mz.csv", (6, 30), None),
        ("features_in_rows_taxa.tsv", (6, 30), None),
        ("features_in_rows_genes.tsv", (6, 30), None),
        ("features_in_rows_proteins.tsv", (6, 30), None),
        ("elements_in_rows.csv", (8, 7), None),
        ("long_with_codes.csv", (9, 4), None),
        ("long_heading_advice.csv", (14, 3), None),
        ("stacked_tables.csv", (18, 5), 2.4717),
    ],
)
def test_the_first_remedy_reads_a_published_layout(cases, name, shape, eigenvalue):
    with pytest.raises(PcakitError) as raised:
        read_path(cases / name)
    check_table(read_path(cases / name, **raised.value.remedies[0]), shape, eigenvalue)


def test_real_tables_keep_every_row_and_numeric_column(real, reference):
    other_layouts = {"airway", "airway_samples", "bank", "tea", "harman74"}
    for path in [*real.glob("*.csv"), *reference.glob("*.csv")]:
        if path.stem not in other_layouts:
            expected = pd.read_csv(path, index_col=0).select_dtypes("number")
            table = read_path(path)
            assert (table.variables, len(table.values)) == (tuple(expected), len(expected)), path
            assert not [note for note in table.notes if note.kind == "caution"], path
