"""Monitoring against a script, and the alarm rule's rates on simulated sensor series.

`python -m benchmarks monitoring` gives the times, and `python -m benchmarks.monitoring` the rates.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pcakit
from benchmarks.harness import Case

FACTOR_COUNT = 3
BURN_IN_ROWS = 500
SERIES_COUNT, NEW_ROWS, FAULT_START, FAULT_SIZE = 100, 1000, 500, 3
# Training rows, sensors, and the lag-1 autocorrelations of the process and of the noise.
SCENARIOS = [
    (100, 12, 0, 0),
    (1000, 12, 0, 0),
    (1000, 12, 0.95, 0),
    (1000, 50, 0.9, 0.3),
    (1000, 12, 0.9, 0.5),
    (1000, 12, 0.9, 0.8),
    (1000, 12, 0.95, 0.95),
    (500, 12, 0.99, 0),
    (200, 12, 0.9, 0.9),
    (100, 12, 0.9, 0),
]


def simulate_sensors(
    n: int, p: int, process_correlation: float, noise_correlation: float, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of p sensors that read a few process variables; and each sensor's noise sd."""
    rng = np.random.default_rng(seed)

    def draw_series(width: int, correlation: float) -> np.ndarray:
        innovations = rng.standard_normal((BURN_IN_ROWS + n, width)) * (1 - correlation**2) ** 0.5
        return lfilter([1], [1, -correlation], innovations, axis=0)[BURN_IN_ROWS:]

    noise_sd = rng.uniform(0.15, 0.4, p)
    signal = draw_series(FACTOR_COUNT, process_correlation) @ rng.standard_normal((FACTOR_COUNT, p))
    return signal + draw_series(p, noise_correlation) * noise_sd + 10, noise_sd


class Workload:
    def __init__(self, n: int, p: int) -> None:
        rows = simulate_sensors(2000 + n, p, 0.9, 0)[0]
        self.model = pcakit.analyze(rows[:2000], FACTOR_COUNT).model
        self.pipeline = make_pipeline(StandardScaler(), PCA(FACTOR_COUNT)).fit(rows[:2000])
        self.rows = rows[2000:]
        self.nbytes = self.rows.nbytes


def monitor_by_script(workload: Workload) -> Any:
    """T², Q and an EWMA of each residual, with no limits, episodes or missing values."""
    scaler, pca = workload.pipeline
    scaled = scaler.transform(workload.rows)
    scores = pca.transform(scaled)
    residuals = scaled - pca.inverse_transform(scores)
    level = pd.DataFrame(residuals).ewm(alpha=0.1, adjust=False).mean().abs().max(axis=1)
    t2, q = (scores**2 / pca.explained_variance_).sum(axis=1), (residuals**2).sum(axis=1)
    return pd.DataFrame({"t2": t2, "q": q, "level": level})


def build_case(n: int, p: int) -> Case:
    return Case(
        f"monitor, {n:,} × {p:,}",
        2,
        lambda: Workload(n, p),
        lambda workload: pcakit.monitor(workload.model, workload.rows).rows,
        {"scikit-learn + pandas script": monitor_by_script},
    )


def measure_rates(training_count: int, p: int, *correlations: float) -> str:
    """A line of the table: false alarms, and the delay and attribution of a step fault."""
    false_alarm_count, delays, correct_count = 0, [], 0
    for seed in range(SERIES_COUNT):
        rows, noise_sd = simulate_sensors(training_count + NEW_ROWS, p, *correlations, seed=seed)
        model, new_rows = pcakit.analyze(rows[:training_count]).model, rows[training_count:]
        false_alarm_count += len(pcakit.monitor(model, new_rows).alarms) > 0
        new_rows[FAULT_START:, 0] += FAULT_SIZE * noise_sd[0]
        alarms = pcakit.monitor(model, new_rows).alarms.query(f"end >= {FAULT_START}")
        delays.append(alarms["start"].iloc[0] - FAULT_START if len(alarms) else np.inf)
        correct_count += alarms["variable"].tolist()[:1] == ["V1"]
    median, upper = np.quantile(delays, [0.5, 0.9], method="higher")
    return (
        f"{training_count:>6} {p:>4} {correlations[0]:>8} {correlations[1]:>6} "
        f"{false_alarm_count / SERIES_COUNT:>7.0%} {median:>7.0f} {upper:>5.0f} "
        f"{correct_count / SERIES_COUNT:>6.0%}"
    )


CASES = [build_case(1_000, 20), build_case(500_000, 20), build_case(50_000, 200)]

if __name__ == "__main__":
    print("  rows    p  process  noise   false  median   90%  named")
    for scenario in SCENARIOS:
        print(measure_rates(*scenario), flush=True)
