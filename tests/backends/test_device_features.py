"""Every feature gives the host's result for data on a CUDA device, or sent to one."""

import numpy as np
import pytest
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose
from scipy import sparse

import pcakit

torch = pytest.importorskip("torch")

pytestmark = [
    pytest.mark.usefixtures("cuda"),
    pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning", "ignore:Sparse CS. tensor support"),
]

ROWS = np.exp(generate_signal(300, 12) / 20)
GROUPS = np.arange(300) % 3
# Each form's conversion of an array, and the options that go with it.
FORMS = {
    "dense": (lambda rows: torch.tensor(rows, device="cuda"), {}),
    "sparse": (lambda rows: torch.tensor(rows, device="cuda").to_sparse_csr(), {}),
    "dense, sent": (np.asarray, {"device": "cuda"}),
    "sparse, sent": (sparse.csr_array, {"device": "cuda"}),
}


@pytest.fixture(params=FORMS)
def form(request):
    return FORMS[request.param]


@pytest.mark.parametrize(
    "options",
    [
        *({"scale": scale} for scale in ("none", "pareto", "range")),
        *({"normalize": method} for method in ("sum", "snv", "pqn", "clr", "hellinger")),
        *({"n_components": count} for count in (0.8, "auto", "cv")),
        {"log": 2, "log_columns": ["V2"]},
        {"smooth": 5},
        {"max_variables": 6},
        {"n_quantiles": 4},
        {"robust": True},
        {"missing": "mean"},
        {"missing": "drop"},
        {"sample_weight": GROUPS},
        {"variable_weight": np.arange(1.0, 13)},
    ],
    ids=lambda options: " ".join(f"{name}={value!s:.9}" for name, value in options.items()),
)
def test_options(form, options):
    (convert, device_options), rows = form, ROWS.copy()
    if "missing" in options:
        rows[5, 7] = np.nan
    options = {"n_components": 3} | options
    expected = pcakit.fit(rows, **options)
    model = pcakit.fit(convert(rows), **options, **device_options)
    assert_allclose(model.eigenvalues, expected.eigenvalues, rtol=1e-7)
    scores, expected_scores = (
        model.transform(convert(rows), **device_options),
        expected.transform(rows),
    )
    assert_allclose(scores.tolist(), expected_scores, atol=1e-6)
    assert_allclose(
        model.inverse_transform(scores).tolist(),
        expected.inverse_transform(expected_scores),
        atol=1e-6,
    )


def test_analyses(form):
    convert, options = form
    groups, target = torch.tensor(GROUPS, device="cuda"), ROWS.sum(axis=1)
    analysis = pcakit.analyze(convert(ROWS), 3, group=groups, **options)
    assert_allclose(analysis.scores, compute_expected_pca(ROWS, "standard")[2][:, :3], atol=1e-8)
    monitored = pcakit.monitor(analysis.model, convert(ROWS), **options)
    assert_allclose(monitored.rows["t2"], analysis.model.screen(ROWS)["t2"])
    regression = pcakit.regress(
        convert(ROWS), torch.tensor(target, device="cuda"), n_components=12, **options
    )
    assert_allclose(regression.model.predict(convert(ROWS)).tolist(), target)


def test_host_rows_are_staged_through_pinned_memory(monkeypatch):
    monkeypatch.setattr("pcakit.backends.device.factory.STAGING_BYTES", 4000)
    model = pcakit.fit(ROWS, 3, device="cuda")
    assert_allclose(model.eigenvalues, compute_expected_pca(ROWS, "standard")[0][:3])


def test_the_default_device_and_dtype_of_pytorch_do_not_apply(form, monkeypatch):
    monkeypatch.setattr("pcakit.backends.device.factory.STAGING_BYTES", 4000)
    convert, options = form
    data, expected = convert(ROWS), compute_expected_pca(ROWS, "standard")[2][:, :3]
    torch.set_default_dtype(torch.bfloat16)
    try:
        with torch.device("meta"):
            scores = pcakit.fit(data, 3, **options).transform(data, **options)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_allclose(scores.tolist(), expected, atol=1e-8)


def test_a_tall_narrow_tensor_is_multiplied_in_batches():
    rows = generate_signal(70_001, 5)
    model = pcakit.fit(torch.tensor(rows, device="cuda"))
    assert_allclose(model.eigenvalues, compute_expected_pca(rows, "standard")[0])
