"""Names in options select the columns of a labelled matrix as they do those of a table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pcakit

FRAME = pd.DataFrame(
    np.random.default_rng(0).lognormal(size=(30, 4)), columns=["zinc", "zircon", "iron", "lead"]
)
SPELLINGS = ["zinc,zircon", "zinc:zircon", "zi*", ["Zinc", "zircon"]]


@pytest.mark.parametrize("names", SPELLINGS)
def test_log_columns_takes_lists_ranges_and_patterns(names):
    logged = FRAME.assign(zinc=np.log10(FRAME["zinc"]), zircon=np.log10(FRAME["zircon"]))
    model = pcakit.fit(FRAME, log_columns=names)
    assert_allclose(model.eigenvalues, pcakit.fit(logged).eigenvalues)


@pytest.mark.parametrize("names", SPELLINGS)
def test_exclude_takes_lists_ranges_and_patterns_for_anndata(names):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(FRAME.rename(index=str))
    assert pcakit.fit(data, exclude=names).variables == ["iron", "lead"]
    with pytest.raises(pcakit.PcakitError, match="no column 'tin'"):
        pcakit.fit(data, exclude="zinc,tin")
