"""Intervals and tests for means of skewed values, such as squared errors.

A sample usually lacks the rare large values that make up much of such a mean, and no resample can hold them. So one
unseen row is added, on the side that is being bounded, and the rows are weighed at random (a Bayesian bootstrap). The
weighted sum is taken to follow the gamma law with its first three moments, so nothing is drawn.
"""

import math
from collections.abc import Callable

import numpy as np

from bridge.analysis.significance import LEVEL, normal_tail

Row = tuple[float, float]  # a numerator and a denominator


def unseen_size(values: np.ndarray, power: int = 1) -> float:
    """Guess how large a value the sample may have missed. `values` are magnitudes raised to `power`.

    It lies further beyond the largest one the heavier the tail is, by Hill's index, and the fewer the rows are. The
    two factors are set by the simulations of benchmarks/coverage.py.
    """
    n_top = math.isqrt(len(values))
    top = np.sort(np.partition(values, -min(n_top + 1, len(values)))[-n_top - 1 :])
    tail_index = min(1.0, float(np.log(top[1:] / top[0]).mean()) / power) if top[0] > 0 and len(top) > 1 else 1.0
    return float(top[-1]) * (1 + 3 * tail_index + 30 / len(values)) ** power


def ratio_ends(numerators: np.ndarray, denominators: np.ndarray, lowest: Row, highest: Row) -> tuple[float, float]:
    """Return the 95% interval of the ratio of two sums over rows. The unseen rows are `lowest` and `highest`."""
    low = -_upper_end(np.r_[-numerators, -lowest[0]], np.r_[denominators, lowest[1]])
    return low, _upper_end(np.r_[numerators, highest[0]], np.r_[denominators, highest[1]])


def skewed_p(differences: np.ndarray, power: int = 1) -> float:
    """Return the two-sided p that paired differences have a mean of 0, with an unseen row against their sign."""
    gains = differences / (np.abs(differences).max() or 1) * np.sign(differences.sum())
    gains = np.r_[gains, -max(unseen_size(np.maximum(-gains, 0), power), np.abs(gains).mean())]
    return min(1.0, 2 * _chance_below_zero(gains.sum(), gains @ gains, gains**2 @ gains))


def _upper_end(numerators: np.ndarray, denominators: np.ndarray) -> float:
    estimate, weights = numerators.sum() / denominators.sum(), denominators / denominators.sum()
    moves = numerators / denominators.sum() - estimate * weights
    if (error := float(np.linalg.norm(moves))) <= 1e-12 * abs(estimate):
        return float(estimate)
    moves /= error
    # The sums of the powers of `moves - shift * weights`, as polynomials in the shift.
    squares = [weights @ weights, -2 * moves @ weights, 1]
    cubes = [-(weights**2) @ weights, 3 * weights**2 @ moves, -3 * moves**2 @ weights, moves**2 @ moves]

    def is_beyond(shift: float) -> bool:
        sums = [float(np.polyval(coefficients, shift)) for coefficients in (squares, cubes)]
        return _chance_below_zero(-shift, *sums) > 1 - LEVEL / 2

    return float(estimate + error * _first(is_beyond))


def _first(holds: Callable[[float], bool]) -> float:
    """Find by bisection where a condition starts to hold, above 0. NaN if it never does.

    Scoring a regression comes here, and importing scipy.optimize would take longer than all of its intervals.
    """
    low, high = 0.0, next((2.0**power for power in range(30) if holds(2.0**power)), math.nan)
    while high - low > 1e-9 * high:
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def _chance_below_zero(total: float, squares: float, cubes: float) -> float:
    """For values with these sums of powers, return the chance that their sum under exponential weights is below 0."""
    from scipy.special import gammainc

    if squares <= 0:
        return 0.5
    z, skewness = -total / math.sqrt(squares), 2 * cubes / squares**1.5
    if abs(skewness) < 1e-4:
        return normal_tail(-z)
    shape = 4 / skewness**2
    chance = float(gammainc(shape, max(0.0, shape + 2 * z / skewness)))
    return chance if skewness > 0 else 1 - chance
