"""Simulated sensor series, whose faults are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import pcakit

BURN_IN_ROWS = 300


class Plant:
    """Sensors that read three slow process variables, each with its own noise and units."""

    def __init__(self, seed=0, sensor_count=10, noise_correlation=0.0, process_correlation=0.9):
        self._rng = rng = np.random.default_rng(seed)
        self._correlations = process_correlation, noise_correlation
        units = 10.0 ** rng.integers(-1, 3, sensor_count)
        self.mixing = rng.standard_normal((3, sensor_count)) * units
        self.names = [f"s{index}" for index in range(sensor_count)]
        self.noise_sd = pd.Series(rng.uniform(0.15, 0.4, sensor_count) * units, self.names)
        self._mean = 20 * units

    def simulate(self, row_count):
        process = self._draw_series(row_count, 3, self._correlations[0])
        noise = self._draw_series(row_count, len(self.names), self._correlations[1])
        values = process @ self.mixing + noise * self.noise_sd.to_numpy() + self._mean
        times = pd.date_range("2026-03-01", periods=row_count, freq="min", name="time")
        return pd.DataFrame(values, times, self.names)

    def add_fault(self, table, sensor, rows, size):
        """A copy of `table` with `size` noise standard deviations added."""
        table = table.copy()
        table.iloc[rows, self.names.index(sensor)] += size * self.noise_sd[sensor]
        return table

    def _draw_series(self, row_count, width, correlation):
        innovations = self._rng.standard_normal((BURN_IN_ROWS + row_count, width))
        gain = (1 - correlation**2) ** 0.5
        return lfilter([gain], [1, -correlation], innovations, axis=0)[BURN_IN_ROWS:]


@pytest.fixture(scope="session")
def create_plant():
    return Plant


@pytest.fixture
def plant():
    return Plant()


@pytest.fixture(scope="session")
def model():
    return pcakit.analyze(Plant().simulate(1000), 3).model


@pytest.fixture
def healthy(plant):
    plant.simulate(1000)  # the training rows of `model`
    return plant.simulate(1000)


@pytest.fixture
def faulty(plant, healthy):
    """Sensor s4 reads 5 standard deviations high in rows 600 to 799."""
    return plant.add_fault(healthy, "s4", slice(600, 800), 5)
