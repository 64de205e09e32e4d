"""Treat a binary float as the decimal that it prints as, so that an array and its CSV give the same result."""

import numpy as np


def cut_at(threshold: float, dtype: np.dtype) -> float:
    """Return the number that values of this type must exceed to be above a threshold.

    >>> float(np.float32(0.3)) > 0.3, float(np.float32(0.3)) > cut_at(0.3, np.dtype("float32"))
    (True, False)
    """
    if dtype.kind != "f" or abs(threshold) >= float(np.finfo(dtype).max):
        return threshold
    nearest = dtype.type(threshold)
    is_above = float(nearest) != threshold and float(str(nearest)) > threshold
    return float(np.nextafter(nearest, dtype.type(-np.inf)) if is_above else nearest)


def as_printed(values: np.ndarray) -> np.ndarray:
    """Widen to float64 without adding digits to short decimals. The order is kept.

    >>> as_printed(np.array([0.3, 33.3], dtype=np.float32)).tolist()
    [0.3, 33.3]
    """
    wide = values.astype(np.float64)
    if values.dtype.kind != "f" or values.dtype.itemsize >= 8:
        return wide
    printed = wide
    for decimals in reversed(range(8)):
        short = wide.round(decimals)
        printed = np.where(short.astype(values.dtype) == values, short, printed)
    return printed


def from_percent(values: np.ndarray) -> np.ndarray:
    """Move the decimal point by two places, which division alone can miss by the last bit.

    >>> 33.3 / 100, from_percent(np.array([33.3])).tolist()
    (0.33299999999999996, [0.333])
    """
    fractions = as_printed(values) / 100
    short = fractions.round(12)
    return np.where(np.isclose(fractions, short, rtol=1e-15, atol=0), short, fractions)
