"""The accuracy promise on a CUDA device: a card where there is one, else an emulation."""

import numpy as np
import pytest
from known import generate_planted, generate_signal
from numpy.testing import assert_allclose, assert_array_equal

import pcakit
from pcakit.backends.costs import FUSED_GPU_COSTS, MIXED_GPU_COSTS
from pcakit.solvers.plan import Job, choose_plan

torch = pytest.importorskip("torch")

from pcakit.backends.device import factory, products  # noqa: E402
from pcakit.backends.device.algebra import get_device_algebra  # noqa: E402

pytestmark = pytest.mark.usefixtures("cuda")

HAS_CARD = torch.cuda.is_available()
DEVICE = "cuda"
# Large enough on a card for the fused kernels and its native eigensolvers.
SHAPES = {
    "narrow": ((400_000, 100), (3000, 40), "covariance"),
    "tall": ((60_000, 1200), (1500, 450), "covariance"),
    "square": ((9000, 7000), (500, 400), "krylov"),
    "wide": ((600, 100_000), (150, 1500), "gram"),
}
COUNT = 8


@pytest.fixture(params=["float64", "mixed", *(["fused"] if HAS_CARD else [])])
def route(request, monkeypatch):
    """A card's routes. Without a card, small tables take them, in several tiles."""
    devices = () if request.param == "float64" else (DEVICE,)
    monkeypatch.setattr(factory, "MIXED_PRECISION_DEVICES", devices)
    monkeypatch.setenv(factory.KERNELS_VARIABLE, str(int(request.param == "fused")))
    if not HAS_CARD:
        monkeypatch.setattr(factory, "MIN_MIXED_CELLS", 0)
        monkeypatch.setattr("pcakit.backends.device.dense.MIN_TILE_CELLS", 1 << 16)
        monkeypatch.setattr("pcakit.solvers.plan.THOROUGH_WORK", 0)


def generate_rows(kind, hazard):
    n, p = SHAPES[kind][0 if HAS_CARD else 1]
    generator = torch.Generator(DEVICE).manual_seed(0)

    def draw(*shape):
        return torch.randn(shape, generator=generator, device=DEVICE, dtype=torch.float64)

    order = torch.arange(30, device=DEVICE)
    rows = draw(n, 30) * (0.25 if hazard == "steep" else 0.9) ** order @ draw(30, p)
    rows += draw(n, p) * (1e-6 if hazard == "steep" else 1)
    if hazard == "flat":
        rows = draw(n, p)
    elif hazard == "far":
        rows += 1e5
    elif hazard == "huge":
        rows *= 1e9
    elif hazard == "tiny":
        rows *= 1e-9
    elif hazard == "beyond float32 squares":
        rows *= 1e25
    elif hazard == "mixed scales":
        rows *= 10 ** draw(p).clamp(-2, 2).mul(3)
    elif hazard == "few levels":
        rows = rows.sign() * 0.1 + 0.37
    elif hazard == "outlier":
        rows[n // 3 + 1, :3] = 3e5
    return rows


def compute_expected(rows, scale):
    """Eigenvalues from the singular values of the scaled float64 table, and that table."""
    table = rows.double() - rows.double().mean(0)
    if scale == "standard":
        table /= table.std(0)
    if min(table.shape) > 2000:
        basis = torch.linalg.eigh(table.T @ table)[1][:, -50:]
        triangle = torch.linalg.qr(table @ basis, mode="r")[1]
    else:
        triangle = torch.linalg.qr(table if len(table) > table.shape[1] else table.T, mode="r")[1]
    return np.linalg.svd(triangle.cpu(), compute_uv=False)[:COUNT] ** 2 / (len(table) - 1), table


def check_fit(rows, scale, **options):
    expected, table = compute_expected(rows, scale)
    model = pcakit.fit(rows, COUNT, scale=scale, **options)
    is_double = rows.dtype == torch.float64 or not rows.is_floating_point()
    promise = 1e-5 if not is_double else 1e-7 if model.convergence.solver == "krylov" else 1e-8
    assert_allclose(model.eigenvalues, expected, rtol=promise)
    weights, values = (torch.tensor(part).to(table) for part in (model.weights, model.eigenvalues))
    scores = table @ weights
    residuals = (table.T @ scores / (len(table) - 1) - weights * values).norm(dim=0)
    assert (residuals <= 1e-4 * values + 1e-13 * values[0]).all()
    transformed = model.transform(rows)
    assert transformed.device == rows.device
    assert (transformed - scores).abs().max() <= 1e-5 * scores.abs().max()
    return model


HAZARDS = [
    *("none", "flat", "steep", "far", "huge", "tiny", "beyond float32 squares"),
    *("mixed scales", "few levels", "outlier"),
]


@pytest.mark.parametrize("hazard", HAZARDS)
@pytest.mark.parametrize("kind", SHAPES)
def test_promise_for_float32(route, kind, hazard):
    rows = generate_rows(kind, hazard).float()
    solver = "auto" if HAS_CARD else SHAPES[kind][2]
    check_fit(rows, "center", solver=solver)
    if hazard in ("mixed scales", "far"):
        check_fit(rows, "standard", solver=solver)


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "float16", "int16", "int32"])
@pytest.mark.parametrize("kind", SHAPES)
def test_promise_for_other_types(route, kind, dtype):
    rows = (generate_rows(kind, "none") * 20 + 50).to(getattr(torch, dtype))
    check_fit(rows, "standard", solver=SHAPES[kind][2])


@pytest.mark.parametrize("kind", SHAPES)
def test_layouts(route, kind):
    rows = generate_rows(kind, "none").float()
    for view in (rows.T.contiguous().T, rows[1:, 1:], rows[:, ::2]):
        check_fit(view, "center", solver=SHAPES[kind][2])


@pytest.mark.parametrize("route", ["mixed"], indirect=True)
@pytest.mark.parametrize("bias", [0, 3e-5, 0.1])
@pytest.mark.parametrize("kind", ["narrow", "tall", "wide"])
def test_truncated_float16_sums_are_measured_and_corrected(route, kind, bias, monkeypatch):
    multiply, dtypes = products.multiply, set()

    def multiply_with_bias(left, right):
        dtypes.add(left.dtype)
        return multiply(left, right) * (1 - bias * (left.dtype == torch.float16))

    monkeypatch.setattr(products, "multiply", multiply_with_bias)
    check_fit(generate_rows(kind, "none").float(), "center", solver=SHAPES[kind][2])
    assert torch.float16 in dtypes


@pytest.mark.parametrize(
    ("setting", "generation", "expected"),
    [("", 9, True), ("0", 9, False), ("", 8, False), ("1", 8, True)],
)
def test_kernels_are_the_default_on_hopper(setting, generation, expected, monkeypatch):
    monkeypatch.setenv(factory.KERNELS_VARIABLE, setting)
    monkeypatch.setattr(factory, "can_run_kernels", lambda device: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (generation, 0))
    assert factory.should_use_kernels(torch.device(DEVICE)) is expected


def test_many_components_by_lanczos(route):
    expected = 1 / np.arange(1.0, 81)
    rows = torch.tensor(generate_planted(700, 600, expected)[0] + 5, device=DEVICE).float()
    model = pcakit.fit(rows, 30, scale="center", solver="krylov")
    assert_allclose(model.eigenvalues, expected[:30], rtol=1e-5)
    assert model.convergence.residual <= 1e-5


def read_precision_settings():
    matmul = torch.backends.cuda.matmul
    host_precision = torch.backends.mkldnn.matmul.fp32_precision
    return matmul.fp32_precision, matmul.allow_fp16_accumulation, host_precision


@pytest.mark.parametrize("kind", SHAPES)
def test_precision_settings_change_nothing_and_stay_as_they_were(route, kind):
    rows, solver = generate_rows(kind, "none").float(), SHAPES[kind][2]
    expected = pcakit.fit(rows, COUNT, solver=solver)
    expected_scores = expected.transform(rows)
    torch.backends.cuda.matmul.allow_fp16_accumulation = True
    torch.set_float32_matmul_precision("medium")
    settings = read_precision_settings()
    try:
        with torch.autocast(DEVICE, torch.bfloat16):
            model = pcakit.fit(rows, COUNT, solver=solver)
            scores = model.transform(rows)
            assert torch.is_autocast_enabled(DEVICE)
        assert torch.get_float32_matmul_precision() == "medium"
        assert read_precision_settings() == settings
    finally:
        torch.set_float32_matmul_precision("highest")
        torch.backends.cuda.matmul.allow_fp16_accumulation = False
    assert_array_equal(model.weights, expected.weights)
    assert torch.equal(scores, expected_scores)


def test_an_inherited_precision_setting_stays_inherited():
    rows, matmul = generate_rows("narrow", "none").float(), torch.backends.cuda.matmul
    matmul.fp32_precision = "none"
    with torch.backends.flags(fp32_precision="tf32"):
        pcakit.fit(rows, COUNT).transform(rows)
        assert matmul.fp32_precision == "tf32"
    assert matmul.fp32_precision == "none"


class Float64Guard(torch.overrides.TorchFunctionMode):
    """Raises as `mps` does."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {}))
        if getattr(result, "dtype", None) is torch.float64:
            raise TypeError(f"{function} created a float64 tensor")
        return result


@pytest.fixture
def single_precision_device(monkeypatch):
    monkeypatch.setattr(factory, "SINGLE_PRECISION_DEVICES", (DEVICE,))


@pytest.mark.usefixtures("single_precision_device")
@pytest.mark.parametrize("kind", SHAPES)
def test_promise_without_float64(kind):
    check_fit(generate_rows(kind, "far").float(), "standard", solver=SHAPES[kind][2])


@pytest.mark.usefixtures("single_precision_device")
@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
@pytest.mark.parametrize("on_host", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": "krylov"},
        {"solver": "gram"},
        {"log": 2},
        {"log": 2, "log_columns": ["V2"]},
        {"normalize": "sum"},
        {"normalize": "snv"},
        {"normalize": "pqn"},
        {"counts": True},
        {"missing": "mean"},
        {"missing": "impute"},
        {"whiten": True},
        {"sample_weight": np.arange(300) % 3},
    ],
    ids=lambda options: " ".join(options),
)
def test_options_without_float64(options, on_host):
    host_rows = np.exp(generate_signal(300, 12) / 20)
    if "missing" in options:
        host_rows[5, 7] = np.nan
    expected = pcakit.fit(host_rows, 3, **options)
    expected_scores = expected.transform(host_rows)
    rows = host_rows if on_host else torch.tensor(host_rows, device=DEVICE).float()
    device = DEVICE if on_host else None
    with Float64Guard():
        model = pcakit.fit(rows, 3, device=device, **options)
        scores = model.transform(rows, device=device)
        reconstructed = model.inverse_transform(scores)
    assert_allclose(model.eigenvalues, expected.eigenvalues, rtol=1e-8 if on_host else 1e-4)
    assert_allclose(scores.tolist(), expected_scores, atol=1e-3)
    assert_allclose(reconstructed.tolist(), expected.inverse_transform(expected_scores), atol=1e-3)


@pytest.mark.parametrize("costs", [MIXED_GPU_COSTS, FUSED_GPU_COSTS])
@pytest.mark.parametrize(
    ("n", "p", "count", "solver"),
    [
        (20_000_000, 100, 10, "covariance"),
        (1_000_000, 4_000, 64, "covariance"),
        (60_000, 20_000, 40, "krylov"),
        (40_000, 10_000, 40, "krylov"),
        (2_000, 800_000, 20, "gram"),
    ],
)
def test_plan_for_a_card_is_lean_and_in_reduced_precision(costs, n, p, count, solver):
    algebra = get_device_algebra(torch.empty(0, device=DEVICE).device)
    plan = choose_plan(Job(n, p, count, 1 << 36, costs, algebra, itemsize=4, is_single=True))
    assert (plan.solver, plan.dtype) == (solver, np.float32)
    assert plan.n_bytes < n * p


@pytest.mark.parametrize("kind", SHAPES)
def test_sparse_tensor(kind):
    rows = generate_rows(kind, "none")
    rows[rows.abs() < 4] = 0
    rows[:, 0] += 1e7
    rows[0] += 1
    model = pcakit.fit(rows.to_sparse(), COUNT, solver=SHAPES[kind][2])
    assert_allclose(model.eigenvalues, compute_expected(rows, "standard")[0], rtol=1e-7)


@pytest.mark.parametrize("kind", SHAPES)
def test_missing_code_is_named(route, kind):
    rows = generate_rows(kind, "none").float()
    rows[-1, 3] = -999
    with pytest.raises(pcakit.PcakitError, match=r"-999 at .*V4"):
        pcakit.fit(rows, COUNT, solver=SHAPES[kind][2])


@pytest.mark.parametrize("kind", SHAPES)
def test_missing_value_is_named(route, kind):
    rows = generate_rows(kind, "none").float()
    rows[77, 3] = torch.nan
    with pytest.raises(pcakit.PcakitError, match="V4"):
        pcakit.fit(rows, COUNT, solver=SHAPES[kind][2], missing="error")
