"""Tables whose rows are not samples stop, and the first remedy reads them correctly."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pcakit.options import Options
from pcakit.readers.frames import read_frame
from pcakit.runtime.errors import PcakitError

RNG = np.random.default_rng(4)
# 40 features × 6 samples; the features differ in abundance.
COUNTS = RNG.poisson(RNG.lognormal(5, 1.5, (40, 1)) * RNG.lognormal(0, 0.3, (40, 6)))
REPLICATES = [f"{group}_{number}" for group in ("Wurzel", "Blatt") for number in (1, 2, 3)]
TISSUES = ["foie", "rein", "coeur", "rate", "peau", "os"]
NUMBERED = [f"F{number}" for number in range(40)]
MASSES = RNG.uniform(100, 900, 40).round(4)


def build_csv(leading, samples, values=COUNTS, **trailing):
    frame = pd.concat([pd.DataFrame(leading), pd.DataFrame(values, columns=samples)], axis=1)
    return frame.assign(**trailing).to_csv(index=False)


@pytest.mark.parametrize(
    "content",
    [
        build_csv({"Merkmal": NUMBERED}, REPLICATES),
        build_csv({"Gène": NUMBERED}, TISSUES),
        build_csv({"": [f"ASV{number}" for number in range(40)]}, TISSUES, taxonomy="Bacteria"),
        build_csv({"Kod": NUMBERED}, [f"Muestra {number}" for number in range(6)]),
        build_csv({"Nr": NUMBERED, "Masse": MASSES, "Zeit": MASSES[::-1] / 90}, REPLICATES),
        build_csv({"mz": MASSES, "rt": MASSES[::-1] / 90}, [f"{t}.mzML" for t in TISSUES]),
        build_csv({"Masa (Da)": np.cumsum(RNG.uniform(0.9, 1.1, 40)).round(3)}, TISSUES),
    ],
    ids=lambda content: content[:20],
)
def test_samples_in_columns_stop(read_with_remedy, content):
    remedy, table = read_with_remedy(content)
    assert remedy["transpose"]
    assert_array_equal(table.values, COUNTS.T)


def test_a_frame_with_samples_in_columns_stops():
    frame = pd.DataFrame(COUNTS, pd.Index(NUMBERED, name="gene"), REPLICATES)
    with pytest.raises(PcakitError, match="in columns") as raised:
        read_frame(frame, Options())
    assert raised.value.remedies == ({"transpose": True}, {"id": ["gene"]})


def test_spectra_under_an_unknown_heading_stop(read_with_remedy):
    axis = np.arange(400, 480, 2)
    spectra = (np.exp(-(((axis[:, None] - 440) / 15) ** 2)) * np.arange(1, 7) + 0.1).round(4)
    table = read_with_remedy(build_csv({"Longueur d'onde": axis}, TISSUES, spectra))[1]
    assert_array_equal(table.values, spectra.T)
    assert_array_equal(table.positions, axis)


def test_one_quantity_is_chosen_among_several(read_with_remedy):
    others = {
        f"{kind} {name}": 7 + COUNTS[:, 0] for kind in ("Intensity", "iBAQ") for name in TISSUES
    }
    leading = {"Protein IDs": NUMBERED, "Score": MASSES, **others}
    remedy, table = read_with_remedy(build_csv(leading, [f"LFQ intensity {t}" for t in TISSUES]))
    assert remedy == {"transpose": True, "columns": ["LFQ intensity *"]}
    assert_array_equal(table.values, COUNTS.T)


def test_a_sample_sheet_that_names_the_headings_stops(read_with_remedy):
    sheet = pd.DataFrame({"name": TISSUES, "group": list("aabbcc")})
    table = read_with_remedy(build_csv({"x": NUMBERED}, TISSUES), metadata=sheet)[1]
    assert list(table.metadata["group"]) == list("aabbcc")


@pytest.mark.parametrize(
    ("leading", "headings"),
    [
        ({"shop": NUMBERED}, [f"Q{number}" for number in range(1, 7)]),
        ({"country": NUMBERED}, [f"sales {year}" for year in range(2018, 2024)]),
        ({"patient": NUMBERED}, REPLICATES),
        ({"day": pd.date_range("2024-01-01", periods=40)}, [f"probe{n}" for n in range(6)]),
        ({"town": NUMBERED}, TISSUES),
    ],
)
def test_tables_of_samples_do_not_stop(read_file, leading, headings):
    assert_array_equal(read_file(build_csv(leading, headings)).values, COUNTS)


LONG = pd.DataFrame(
    [
        (f"Land {i // 2}", 2020 + i % 2, f"L{i // 2}", name, value)
        for i, row in enumerate(COUNTS[:10, :3] * [1, 100, 10_000])
        for name, value in zip(("Fläche", "Ernte", "Umsatz"), row, strict=True)
    ],
    columns=["Staat", "Jahr", "Kürzel", "Merkmal", "Wert"],
)


def test_long_form_stops(read_with_remedy):
    expected = COUNTS[:10, :3] * [1, 100, 10_000]
    table = read_with_remedy(LONG.query("Jahr == 2020").drop(columns="Jahr").to_csv(index=False))[1]
    assert_array_equal(table.values, expected[::2])
    table = read_with_remedy(LONG.to_csv(index=False))[1]
    assert_array_equal(table.values, expected)
    assert (table.id_columns, table.samples[1]) == (("Staat", "Jahr"), "Land 0 2021")


@pytest.mark.parametrize("form", ["full", "lower", "upper", "dashes", "covariance"])
def test_a_correlation_matrix_stops(read, form):
    expected = np.cov(COUNTS.T) if form == "covariance" else np.corrcoef(np.log1p(COUNTS.T))
    frame = pd.DataFrame(expected.round(3), TISSUES, TISSUES).astype(object)
    is_blank = {"lower": np.tri(6).T, "dashes": np.tri(6).T, "upper": np.tri(6)}.get(
        form, np.eye(6)
    )
    frame = frame.mask((is_blank - np.eye(6)).astype(bool))
    frame = frame.mask(np.eye(6, dtype=bool), "—") if form == "dashes" else frame
    with pytest.raises(PcakitError, match=r"matrix, not a table.*matrix_sample_count"):
        read(frame.to_csv())
    values = read(None, matrix_sample_count=40).values
    assert_allclose(np.where(np.isnan(values), values.T, values), expected, atol=6e-4)


def test_one_remedy_covers_every_problem(read_with_remedy):
    rows = ["name,a,b,c", "p,1,n.d.,5", "q,k.W.,2,6", "r,3,4,k.W.", "s,2,5,-999", "t,7,1,4"]
    table = read_with_remedy("\n".join(rows))[1]
    assert table.values.shape == (5, 3)
    assert np.isnan(table.values[[1, 2, 3], [0, 2, 2]]).all()


def test_a_remedy_that_fails_is_not_offered(read_file):
    with pytest.raises(PcakitError) as raised:
        read_file("y,a,b\n1.5,1,2\n2.x,5,3\n3.5,2,8\n", keep_out=["y"])
    assert raised.value.remedies == ({"na": ["2.x"]},)
