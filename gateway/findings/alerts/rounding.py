"""Notices readings that have fewer decimals than those that were learnt. That is no fault."""

import numpy as np

from gateway.core.arrays import Floats

_GRAINS = tuple(10.0**-decimals for decimals in range(4, -1, -1))
# The error of a float that is a whole number of grains, in grains.
_FLOAT_ERROR = 1e-6
# One round reading shows that many decimals were lost. It takes a run of them to show that one was.
_RUN = 6
# The ticks of a lesson that show how round its readings were.
_LEARNT_TICKS = 500
# This many changes are not all round by chance.
_TELLING_CHANGES = 12


def grains_of(values: Floats) -> Floats:
    """The place of each one's last digit: 0.01 for 2.98, 1 for 300, and 0 if it has many decimals."""
    grains = np.zeros_like(values)
    for grain in _GRAINS:
        steps = values / grain
        grains[np.abs(steps - np.rint(steps)) < _FLOAT_ERROR] = grain
    grains[values == 0] = 0  # what is switched off reads exactly nothing
    return grains


def _roundness(values: Floats) -> Floats:
    """By tick, two rows of sensors: the grain of the reading, and the grain of the run that it ends."""
    grains = grains_of(values)
    padded = np.vstack([np.zeros((_RUN - 1, values.shape[1])), grains])
    runs = np.minimum.reduce([padded[back : back + len(grains)] for back in range(_RUN)])
    return np.stack([grains, runs], axis=1)


def usual_roundness(values: Floats) -> Floats:
    roundest: Floats = _roundness(values[-_LEARNT_TICKS:]).max(axis=0)
    return roundest


def rounding_errors(values: Floats, usual: Floats) -> Floats:
    """The most that each reading may have lost by being rounder than usual."""
    grains = _roundness(values)
    errors: Floats = np.where(grains > usual, grains, 0.0).max(axis=1) / 2
    return errors


def rounded_like(values: Floats, later: Floats) -> Floats:
    """One sensor's readings, with no more decimals than its later changes have."""
    later = later[np.isfinite(later) & (later != 0)]
    grain = float(grains_of(later).min()) if len(later) >= _TELLING_CHANGES else 0.0
    return np.rint(values / grain) * grain if grain else values
