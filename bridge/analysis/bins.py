"""Sort nodes into a few labelled groups by one value each."""

import re
from dataclasses import dataclass

import numpy as np

from bridge.analysis.calibration import N_BINS, confidence_bins
from bridge.core.ids import coded

MAX_VALUES = 12  # a column with more distinct values is cut into ranges, or has its rarest joined
N_RANGES = 5
FAR = 5
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")


@dataclass(frozen=True, eq=False)
class Bins:
    codes: np.ndarray  # each node's position in `labels`
    labels: list[str]


def degree_bins(degree: np.ndarray) -> Bins:
    """Double the range at each step, since degrees are skewed.

    >>> degree_bins(np.array([0, 1, 2, 4, 5])).labels
    ['0', '1', '2', '3 to 4', '5 to 8']
    """
    tops = np.r_[0, 2 ** np.arange(max(int(degree.max(initial=0)) - 1, 0).bit_length() + 1)]
    labels = [f"{top:,}" if top <= 2 else f"{top // 2 + 1:,} to {top:,}" for top in tops.tolist()]
    return Bins(np.searchsorted(tops, degree), labels)


def homophily_bins(fractions: np.ndarray) -> Bins:
    codes = np.where(np.isnan(fractions), 5, np.searchsorted([0.2, 0.4, 0.6, 0.8], fractions, side="right"))
    return Bins(codes, [*_percent_ranges(5), "no labelled neighbour"])


def distance_bins(hops: np.ndarray) -> Bins:
    codes = np.where(np.isinf(hops), FAR + 1, np.minimum(hops, FAR)).astype(np.int64)
    return Bins(codes, ["in train", "1 hop", *(f"{n} hops" for n in range(2, FAR)), f"{FAR} or more hops", "no path"])


def probability_bins(confidence: np.ndarray) -> Bins:
    return Bins(confidence_bins(confidence), _percent_ranges(N_BINS))


def column_bins(values: np.ndarray) -> Bins:
    """Bin a user's column, with blanks in a last bin of their own."""
    numeric = values.dtype.kind in "iuf"
    values = values if numeric else values.astype(np.dtypes.StringDType())
    blank = np.isnan(values) if numeric else values == ""
    filled = (_number_bins if numeric else _text_bins)(values[~blank])
    codes = np.full(len(values), len(filled.labels))
    codes[~blank] = filled.codes
    return Bins(codes, [*filled.labels, unused_name("(blank)", filled.labels)])


def unused_name(name: str, taken: list[str], suffix: str = "*") -> str:
    while name in taken:
        name += suffix
    return name


def _percent_ranges(n: int) -> list[str]:
    return [f"{100 * i // n} to {100 * (i + 1) // n}%" for i in range(n)]


def _number_bins(values: np.ndarray) -> Bins:
    """Cut at quantiles, never between equal values, and name each range by the values at its ends."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranges = np.arange(len(distinct))
    if len(distinct) > MAX_VALUES:
        middles = np.cumsum(counts) - counts / 2
        _, ranges = np.unique((middles * N_RANGES // len(values)), return_inverse=True)
    firsts, lasts = (np.flatnonzero(np.diff(ranges, **{side: -1})) for side in ("prepend", "append"))
    words = _distinct_words(distinct[np.union1d(firsts, lasts)].tolist())
    ends = zip(distinct[firsts].tolist(), distinct[lasts].tolist(), strict=True)
    return Bins(ranges[codes], [words[low] if low == high else f"{words[low]} to {words[high]}" for low, high in ends])


def _distinct_words(numbers: list[float]) -> dict[float, str]:
    """Write numbers with as few digits as tell them apart. Whole ones, such as years, are written in full."""
    for digits in range(3, 18):
        words = {one: _word(one, digits) for one in numbers}
        if len(set(words.values())) == len(words):
            break
    return words


def _word(number: float, digits: int) -> str:
    in_full = abs(number) < 2**64 and (number == int(number) or abs(number) >= 10**digits)
    return str(round(number)) if in_full else f"{number:.{digits}g}"


def _date_bins(distinct: np.ndarray, codes: np.ndarray) -> Bins:
    """Dates in ISO form sort as text. Cut them at quantiles, between days."""
    days, day_of = np.unique([text[:10] for text in distinct.tolist()], return_inverse=True)
    ranges = _number_bins(day_of[codes]).codes
    ends = [days[[one.min(), one.max()]] for one in (day_of[codes[ranges == i]] for i in range(ranges.max() + 1))]
    return Bins(ranges, [" to ".join(dict.fromkeys(pair.tolist())) for pair in ends])


def _text_bins(values: np.ndarray) -> Bins:
    distinct, codes = coded(values)
    if len(distinct) <= MAX_VALUES:
        return Bins(codes, distinct.tolist())
    if all(map(_DATE.fullmatch, distinct.tolist())):
        return _date_bins(distinct, codes)
    kept = np.argsort(-np.bincount(codes), kind="stable")[: MAX_VALUES - 1]
    places = np.full(len(distinct), len(kept))
    places[kept] = np.arange(len(kept))
    labels = distinct[kept].tolist()
    return Bins(places[codes], [*labels, unused_name(f"other ({len(distinct) - len(kept):,} values)", labels)])
