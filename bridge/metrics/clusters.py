"""Which rows rise and fall together: those of one group, and those of one stretch of time."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.core import Predictions
from bridge.core.ids import coded

N_PERIODS = 8  # few and long, so that a drift which outlasts a day or a week mostly stays within one


class Units(NamedTuple):
    """Sets of rows that are resampled whole."""

    noun: str
    codes: np.ndarray  # each row's unit, numbered from 0 with no gap
    n: int


@dataclass(frozen=True, eq=False)
class Clusters:
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    ids: np.ndarray | None = None  # in whose order undated rows are dealt to the periods

    @classmethod
    def of(cls, run: Predictions, rows: np.ndarray) -> "Clusters":
        """The ranking groups of links are left out, since their own metrics already count each as one unit."""
        ids = None if run.times is None else run.ids
        return cls(None if run.task.is_links else run.groups, run.times, ids).take(rows)

    def take(self, positions: np.ndarray | slice) -> "Clusters":
        return Clusters(*(None if of is None else of[positions] for of in (self.groups, self.times, self.ids)))

    @cached_property
    def units(self) -> list[Units]:
        """Each way in which the rows cluster. Groups of one row each are no clusters."""
        found = []
        if self.groups is not None and len(self.groups):
            codes = group_codes(self.groups)
            if (n_groups := int(codes.max()) + 1) < len(codes):
                found.append(Units("group", codes, n_groups))
        if self.times is not None and not np.isnan(self.times).all():
            codes = period_codes(self.times, self.ids)
            found.append(Units("period", codes, int(codes.max()) + 1))
        return found

    def across(self, positions: np.ndarray | slice) -> list[Units]:
        """The units by which some rows are resampled. What is said of a stretch of time is about its own days."""
        draws_periods = self.draws_periods(positions)
        return [units for units in self.units if units.noun != "period" or draws_periods]

    def draws_periods(self, positions: np.ndarray | slice) -> bool:
        """Whether other rows lie among these in time."""
        if self.times is None or not 0 < len(own := self.times[positions]) < len(self.times):
            return True
        start, end = np.fmin.reduce(own), np.fmax.reduce(own)
        n_within = np.searchsorted(self._in_order, end, "right") - np.searchsorted(self._in_order, start)
        return bool(not np.isnan(start) and n_within > len(own))

    @cached_property
    def _in_order(self) -> np.ndarray:
        assert self.times is not None
        return np.sort(self.times)


def group_codes(groups: np.ndarray) -> np.ndarray:
    """Number the groups from 0. A row with no group is a group by itself.

    >>> group_codes(np.array([7, np.nan, 3, 7, np.nan])).tolist()
    [1, 2, 0, 1, 3]
    """
    is_blank = groups == "" if groups.dtype.kind == "T" else groups != groups
    distinct, known = coded(groups[~is_blank])
    codes = len(distinct) + np.cumsum(is_blank) - 1
    codes[~is_blank] = known
    return codes


def period_codes(times: np.ndarray, ids: np.ndarray | None = None) -> np.ndarray:
    """Cut time into stretches of about as many rows, which never part a day. Undated rows are dealt among them.

    >>> period_codes(np.array([5, 1, 1, 9.0])).tolist()
    [1, 0, 0, 2]
    """
    is_dated = ~np.isnan(times)
    known = times[is_dated]
    if known.dtype.kind == "M" and np.ptp(known) >= np.timedelta64(2, "D"):
        known = known.astype("datetime64[D]")
    _, places, counts = np.unique(known, return_inverse=True, return_counts=True)
    stretches = np.arange(len(counts))
    if len(counts) > N_PERIODS:
        middles = np.cumsum(counts) - counts / 2
        stretches = np.unique(middles * N_PERIODS // len(known), return_inverse=True)[1]
    codes, undated = np.empty(len(times), dtype=np.int64), np.flatnonzero(~is_dated)
    if ids is not None and len(undated):
        undated = undated[np.lexsort([coded(side)[1] for side in ids[undated].reshape(len(undated), -1).T[::-1]])]
    codes[undated] = np.arange(1, len(undated) + 1) % (stretches.max() + 1)
    codes[is_dated] = stretches[places]
    return codes
