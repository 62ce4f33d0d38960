"""The exponentially weighted moving average (EWMA), and its critical values."""

from functools import cache
from typing import Any

import numpy as np

from pcakit.runtime.arrays import Array

SMOOTHING = 0.1  # the weight of the newest row
DECAY = 1 - SMOOTHING
INDEPENDENT_VARIANCE = SMOOTHING / (2 - SMOOTHING)  # of the EWMA of independent unit values
FALSE_ALARM_RATE, SERIES_LENGTH = 0.02, 1000  # the share of such healthy series with any alarm
BLOCK_LENGTH = 16
MIN_DEGREES, MAX_DEGREES = 3.0, 2000.0


def compute_ewma(signals: Array, initial: Array) -> Array:
    """The EWMA along each row of signals × time, continued from `initial`."""
    return _accumulate(signals, initial, DECAY, SMOOTHING)


def _accumulate(signals: Array, initial: Array, decay: float, gain: float) -> Array:
    """y[t] = decay · y[t − 1] + gain · x[t], as one matrix product over blocks of time."""
    count, length = signals.shape
    padded = np.zeros((count, length + -length % BLOCK_LENGTH), signals.dtype)
    padded[:, :length] = signals
    blocks, kernel = padded.reshape(-1, BLOCK_LENGTH), _build_kernel(decay, gain, signals.dtype)
    if length > BLOCK_LENGTH:  # the blocks' last values follow the same recurrence
        ends = (blocks @ kernel[:, -1]).reshape(count, -1)[:, :-1]
        carried = _accumulate(ends, initial, decay**BLOCK_LENGTH, 1.0)
        padded[:, BLOCK_LENGTH::BLOCK_LENGTH] += carried * (decay / gain)
    padded[:, 0] += initial * (decay / gain)
    return (blocks @ kernel).reshape(count, -1)[:, :length]


@cache
def _build_kernel(decay: float, gain: float, dtype: Any) -> Array:
    lags = np.arange(BLOCK_LENGTH)
    kernel = np.triu(gain * decay ** np.abs(lags[:, None] - lags))
    return np.where(kernel > 1e-20, kernel, 0).astype(dtype)  # subnormal products are slow


def compute_critical_values(degrees: Array, signal_count: int) -> Array:
    """The multiple of its estimated standard deviation that limits each signal's EWMA.

    The crossings of a level are counted by Rice's formula. Their probability is averaged over
    the χ² error of a variance estimated with `degrees` degrees of freedom.
    """
    grid = np.geomspace(MIN_DEGREES, MAX_DEGREES, 16)
    log_ratios = np.linspace(-12, 2, 400)  # of the estimated variance to the true one
    density = np.exp(grid[:, None] / 2 * (log_ratios + 1 - np.exp(log_ratios)))
    density /= density.sum(axis=1, keepdims=True)
    multiples = np.geomspace(1000, 3, 60)
    crossings_at_zero = SERIES_LENGTH * np.sqrt(2 * SMOOTHING) / np.pi
    crossings = crossings_at_zero * np.exp(-np.outer(np.exp(log_ratios), multiples**2) / 2)
    log_rates = np.log(density @ -np.expm1(-crossings) + 1e-300)
    target = np.log(FALSE_ALARM_RATE / signal_count)
    log_values = [np.interp(target, rates, np.log(multiples)) for rates in log_rates]
    return np.exp(np.interp(np.log(degrees), np.log(grid), log_values))
