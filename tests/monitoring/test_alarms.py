"""The alarm rule on simulated series."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pcakit
from pcakit.diagnostics.monitoring.ewma import SMOOTHING, compute_ewma


@pytest.mark.parametrize("row_count", [1, 16, 300, 5000])
def test_the_moving_average_is_that_of_pandas(row_count):
    rows = np.random.default_rng(0).standard_normal((row_count + 1, 3))
    expected = pd.DataFrame(rows).ewm(alpha=SMOOTHING, adjust=False).mean()[1:]
    assert_allclose(compute_ewma(rows[1:].T, rows[0]).T, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("process_correlation", "noise_correlation", "max_median_delay"),
    [(0, 0, 15), (0.95, 0, 15), (0.9, 0.5, 30), (0.9, 0.9, 200)],
)
def test_false_alarms_and_delays(
    create_plant, process_correlation, noise_correlation, max_median_delay
):
    """At the documented rate of 2%, more than 2 of 20 series alarm once in 140 trials."""
    false_alarm_count, delays, variables = 0, [], []
    for seed in range(20):
        plant = create_plant(seed, 10, noise_correlation, process_correlation)
        model = pcakit.analyze(plant.simulate(1000), 3).model
        healthy = plant.simulate(1000).reset_index(drop=True)
        false_alarm_count += len(pcakit.monitor(model, healthy).alarms) > 0
        alarms = pcakit.monitor(model, plant.add_fault(healthy, "s2", slice(500, None), 4)).alarms
        alarms = alarms[alarms["end"] >= 500]
        delays.append(alarms["start"].iloc[0] - 500 if len(alarms) else np.inf)
        variables += alarms["variable"].tolist()[:1]
    assert false_alarm_count <= 2
    assert np.median(delays) <= max_median_delay
    assert variables.count("s2") >= 0.9 * len(variables)


def test_a_process_that_leaves_its_training_range_raises_few_alarms(create_plant):
    false_alarm_count = 0
    for seed in range(20):
        plant = create_plant(seed, 12, process_correlation=0.99)
        analysis, healthy = pcakit.analyze(plant.simulate(500), 3), plant.simulate(1000)
        false_alarm_count += len(pcakit.monitor(analysis, healthy).alarms) > 0
        for size in (30, 300, 3000):
            faulty = plant.add_fault(healthy, "s2", slice(985, None), size)
            assert pcakit.monitor(analysis, faulty).alarms["end"].iloc[-1] == healthy.index[-1]
    assert false_alarm_count <= 2


def test_each_fault_is_one_episode(model, plant, faulty):
    faulty = plant.add_fault(faulty, "s7", slice(100, 200), -1000).reset_index(drop=True)
    alarms = pcakit.monitor(model, faulty).alarms
    assert alarms["variable"].tolist() == ["s7", "s4"]
    assert ((alarms["start"] - [100, 600]).between(0, 10)).all()
    assert ((alarms["end"] - [200, 800]).between(-1, 20)).all()


def test_one_extreme_value_is_an_outlier_but_no_alarm(model, plant, healthy):
    result = pcakit.monitor(model, plant.add_fault(healthy, "s1", 300, 1e6))
    assert result.rows["outlier"].iloc[300]
    assert result.alarms.empty


def test_a_shift_along_the_components_alarms(model, plant, healthy):
    healthy.iloc[400:] += 8 * plant.mixing[0]
    starts = pcakit.monitor(model, healthy).alarms["start"]
    assert healthy.index[400] <= starts[0] <= healthy.index[430]


def test_a_constant_that_moves_alarms(plant):
    model = pcakit.analyze(plant.simulate(500).assign(valve=0.0), 3).model
    rows = plant.simulate(200).assign(valve=np.repeat([0.0, 1.0], 100))
    assert pcakit.monitor(model, rows).alarms["variable"].tolist() == ["valve"]


@pytest.mark.parametrize(
    "options",
    [{"n_components": 1}, {"n_components": 10}, {"robust": True}, {"log": 10}, {"scale": "none"}],
    ids=str,
)
def test_other_models_find_the_fault(plant, options):
    model = pcakit.analyze(plant.simulate(1000), **{"n_components": 3, **options}).model
    rows = plant.add_fault(plant.simulate(600), "s4", slice(400, None), 10)
    alarms = pcakit.monitor(model, rows).alarms
    assert alarms["variable"].tolist() == ["s4"]
    assert rows.index[400] <= alarms["start"][0] <= rows.index[440]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("magnitude", [1e-130, 1e130])
def test_alarms_do_not_depend_on_the_magnitude(plant, faulty, magnitude):
    training = plant.simulate(500)
    expected, actual = (
        pcakit.monitor(pcakit.analyze(training * size, 3, scale="center").model, faulty * size)
        for size in (1, magnitude)
    )
    pd.testing.assert_frame_equal(actual.alarms, expected.alarms)


def test_missing_values_raise_no_alarm_and_hide_no_fault(plant):
    rng = np.random.default_rng(0)
    training = plant.simulate(1000)
    model = pcakit.analyze(training.mask(rng.random(training.shape) < 0.2), 3).model
    rows = plant.add_fault(plant.simulate(1500), "s4", slice(1200, None), 6)
    rows[500:] = rows[500:].mask(rng.random((1000, 10)) < 0.2)
    rows.iloc[700:800] = np.nan
    with pytest.warns(pcakit.PcakitWarning, match="no values"):
        alarms = pcakit.monitor(model, rows).alarms
    assert alarms["variable"].tolist() == ["s4"]
    assert rows.index[1200] <= alarms["start"][0] <= rows.index[1230]


def test_a_model_without_calibration_assumes_independent_rows(create_plant):
    plant = create_plant(process_correlation=0)
    model = replace(pcakit.analyze(plant.simulate(500), 3).model, alarm_limits=None)
    result = pcakit.monitor(model, plant.add_fault(plant.simulate(1000), "s4", slice(900, None), 4))
    assert result.alarms["variable"].tolist() == ["s4"]
    assert result.alarms["row_count"][0] <= 100
    assert any("assume independent rows" in note for note in result.notes)
