"""The properties of a row that results are sliced by and that the item table shows, and the bins of each."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bridge.analysis.calibration import N_BINS, confidence_bins
from bridge.analysis.structure import pair_structure_of, popularity_of, structure_of
from bridge.analysis.thresholds import takes_threshold
from bridge.analysis.two_step import neighbours_by_type, steps
from bridge.core import InputError, Predictions, some
from bridge.core.ids import coded
from bridge.metrics.caching import weak_cache
from bridge.metrics.confusion import COUNTED_METRICS

MAX_VALUES = 12  # a column with more distinct values is cut into ranges, or has its rarest joined
MAX_LARGE_VALUES, LARGE = 60, 50  # unless they are names or whole numbers, with this many rows each on average
MAX_ASKED_VALUES = 10_000  # the same for a column that the user named, however few rows each has
N_RANGES = 5
FAR = 5
_CALENDAR = {"year": "Y", "month": "M", "day": "D"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")


@dataclass(frozen=True, eq=False)
class Bins:
    codes: np.ndarray  # each node's position in `labels`
    labels: list[str]

    def groups(self) -> list[tuple[str, np.ndarray]]:
        """Return the label of each bin that is not empty, with its positions in `codes`."""
        sizes = np.bincount(self.codes, minlength=len(self.labels))
        order = np.argsort(self.codes.astype(np.min_scalar_type(len(self.labels))), kind="stable")
        groups = np.split(order, np.cumsum(sizes)[:-1])
        return [(label, group) for label, group in zip(self.labels, groups, strict=True) if len(group)]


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


def column_bins(values: np.ndarray, most: int | None = None) -> Bins:
    """Bin a user's column, with blanks in a last bin of their own. Up to `most` names or whole numbers stay apart."""
    numeric = values.dtype.kind in "iuf"
    values = values if numeric else values.astype(np.dtypes.StringDType())
    blank = np.isnan(values) if numeric else values == ""
    filled = (_number_bins if numeric else _text_bins)(values[~blank], most)
    codes = np.full(len(values), len(filled.labels))
    codes[~blank] = filled.codes
    return Bins(codes, [*filled.labels, unused_name("(blank)", filled.labels)])


def unused_name(name: str, taken: list[str], suffix: str = "*") -> str:
    while name in taken:
        name += suffix
    return name


def _percent_ranges(n: int) -> list[str]:
    return [f"{100 * i // n} to {100 * (i + 1) // n}%" for i in range(n)]


def _stay_apart(n_distinct: int, n_rows: int, most: int | None) -> bool:
    return n_distinct <= (most or max(MAX_VALUES, min(MAX_LARGE_VALUES, n_rows // LARGE)))


def _number_bins(values: np.ndarray, most: int | None) -> Bins:
    """Cut at quantiles, never between equal values, and name each range by the values at its ends."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranges = np.arange(len(distinct))
    are_whole = bool((distinct == np.round(distinct)).all())
    if not _stay_apart(len(distinct), len(values), most if are_whole else MAX_VALUES):
        middles = np.cumsum(counts) - counts / 2
        _, ranges = np.unique((middles * N_RANGES // len(values)), return_inverse=True)
    firsts, lasts = (np.flatnonzero(np.diff(ranges, **{side: -1})) for side in ("prepend", "append"))
    words = _distinct_words(distinct[np.union1d(firsts, lasts)].tolist())
    ends = zip(distinct[firsts].tolist(), distinct[lasts].tolist(), strict=True)
    return Bins(ranges[codes], [words[low] if low == high else f"{words[low]} to {words[high]}" for low, high in ends])


def _distinct_words(numbers: list[float]) -> dict[float, str]:
    """Write numbers with as few digits as tell them apart. Whole ones, such as years, are written in full."""
    for digits in range(3, 18):
        words = {number: _word(number, digits) for number in numbers}
        if len(set(words.values())) == len(words):
            break
    return words


def _word(number: float, digits: int) -> str:
    in_full = abs(number) < 2**64 and (number == int(number) or abs(number) >= 10**digits)
    return str(round(number)) if in_full else f"{number:.{digits}g}"


def _date_bins(distinct: np.ndarray, codes: np.ndarray, most: int | None) -> Bins:
    """Dates in ISO form sort as text. Cut them at quantiles, between days."""
    days, day_of = np.unique([text[:10] for text in distinct.tolist()], return_inverse=True)
    ranges = _number_bins(day_of[codes], most)
    return Bins(ranges.codes, [" to ".join(days[int(end)] for end in label.split(" to ")) for label in ranges.labels])


def _text_bins(values: np.ndarray, most: int | None) -> Bins:
    distinct, codes = coded(values)
    if len(distinct) <= MAX_VALUES:
        return Bins(codes, distinct.tolist())
    if all(map(_DATE.fullmatch, distinct.tolist())):
        return _date_bins(distinct, codes, most)
    if _stay_apart(len(distinct), len(values), most):
        return Bins(codes, distinct.tolist())
    kept = np.argsort(-np.bincount(codes), kind="stable")[: (most or MAX_VALUES) - 1]
    places = np.full(len(distinct), len(kept))
    places[kept] = np.arange(len(kept))
    labels = distinct[kept].tolist()
    return Bins(places[codes], [*labels, unused_name(f"other ({len(distinct) - len(kept):,} values)", labels)])


@dataclass(frozen=True)
class Feature:
    applies: Callable[[Predictions], bool]
    values: Callable[[Predictions], np.ndarray]
    binned: Callable[[np.ndarray], Bins]
    counts: bool = False  # whole numbers, held as floats since some are missing


def has_one_target(run: Predictions) -> bool:
    return run.task.kind == "regression" and run.n_classes == 1


def _joins_like_nodes(run: Predictions) -> bool:
    """Whether some edges join nodes of the predicted type to each other."""
    types = run.types
    return types is None or any(source == target == types.node_types[0] for source, _, target in types.edge_types)


def _has_pairs_of_one_type(run: Predictions) -> bool:
    return run.has_pair_graph and (run.types is None or len(set(run.types.end_types)) == 1)


def _has_popularity(run: Predictions) -> bool:
    """The two ends of a link have different roles, as a user and an item do, and some links are known."""
    has_roles = run.groups is not None or (run.has_pair_graph and not _has_pairs_of_one_type(run))
    return run.task.is_links and run.ids.ndim == 2 and has_roles and (run.has_pair_graph or len(run.train_nodes) > 0)


MEASURED = {
    "degree": Feature(lambda run: run.has_node_graph, lambda run: structure_of(run).degree, degree_bins),
    "local homophily": Feature(
        lambda run: run.has_node_graph and run.task.has_classes and _joins_like_nodes(run),
        lambda run: structure_of(run).local_homophily,
        homophily_bins,
    ),
    "distance to train": Feature(
        lambda run: run.has_node_graph and len(run.train_nodes) > 0,
        lambda run: structure_of(run).distance_to_train,
        distance_bins,
        counts=True,
    ),
    "common neighbours": Feature(
        _has_pairs_of_one_type, lambda run: pair_structure_of(run).common_neighbours, degree_bins
    ),
    "lower degree": Feature(_has_pairs_of_one_type, lambda run: pair_structure_of(run).degrees[0], degree_bins),
    "higher degree": Feature(_has_pairs_of_one_type, lambda run: pair_structure_of(run).degrees[1], degree_bins),
    "popularity": Feature(_has_popularity, lambda run: popularity_of(run)[1], degree_bins),
    "activity": Feature(_has_popularity, lambda run: popularity_of(run)[0], degree_bins),
    "confidence": Feature(
        # Beside a moved threshold, the likelier class is not the predicted one.
        lambda run: run.scores.has_probabilities and run.task.has_classes and run.scores.threshold == 0.5,
        lambda run: run.scores.confidence,
        lambda confidence: Bins(confidence_bins(confidence), _percent_ranges(N_BINS)),
    ),
}
# These are in the item table already, as what was true or predicted.
_OF_TARGETS = {
    "true value": Feature(has_one_target, lambda run: run.labels[:, 0], column_bins),
    "predicted value": Feature(has_one_target, lambda run: run.scores.values[:, 0], column_bins),
    "number of labels": Feature(
        lambda run: run.task.kind == "multilabel", lambda run: (run.labels == 1).sum(axis=1), column_bins
    ),
}
_TABLE_COLUMNS = {  # {} stands for each target
    "classification": ["right"],
    "multilabel": ["right", "wrong labels"],
    "regression": ["residual", "error", "true {}", "predicted {}"],
}


def waits_for_threshold(run: Predictions) -> bool:
    """Until scores have a threshold, there is no accuracy to slice. Recommendations are sliced by their ranks."""
    return run.scores.needs_threshold and not run.task.is_recommendation


def follows_headline(run: Predictions) -> bool:
    """Whether slices are judged by the headline, and not by the mean of each row's own result."""
    is_wanted = run.origin.metric is not None or run.task.name == "classification"
    return is_wanted and run.headline_metric != run.task.item_metric


def features(run: Predictions) -> list[str]:
    """Name what this run can be sliced by."""
    if not waits_for_threshold(run):
        return _features(run)
    by_ranks = follows_headline(run) and run.headline_metric not in (*COUNTED_METRICS, "micro_f1")
    return [name for name in _features(run) if by_ranks and name != "class"]


def nameable_features(run: Predictions) -> list[str]:
    """Name what the user can ask for. Dates also give a year, a month and a day, unless a column has that name."""
    names, has_dates = _features(run), run.times is not None and run.times.dtype.kind == "M"
    taken = {name.casefold() for name in names}
    return [*names, *(unit for unit in _CALENDAR if has_dates and unit not in taken)]


def _features(run: Predictions) -> list[str]:
    if run.task.is_recommendation:
        return [*(name for name in _built_in(run) if name != "confidence"), *own_columns(run)]
    return [*_built_in(run), *(["class"] if run.task.has_classes else []), *own_columns(run)]


def measured(run: Predictions) -> dict[str, Feature]:
    """What the graph and the scores say about each row."""
    by_type = _by_type(run) if run.types and run.has_node_graph else {}
    return by_type | {name: feature for name, feature in MEASURED.items() if feature.applies(run)}


def _built_in(run: Predictions) -> dict[str, Feature]:
    return measured(run) | {name: feature for name, feature in _OF_TARGETS.items() if feature.applies(run)}


@weak_cache
def _by_type(run: Predictions) -> dict[str, Feature]:
    """A count that is the same for every node, as a payment's number of cards is, tells no slices apart."""
    assert run.edges is not None and run.types is not None
    found = steps(run.edges, run.types, structure_of(run).labels[: len(run.labels)])
    counts = {f"{node_type} neighbours": values for node_type, values in neighbours_by_type(found).items()}
    counts |= {f"{step.node_type} neighbours ({step.relation})": step.degree for step in found}
    counts |= {f"{step.path} paths ({step.relation})": step.n_paths for step in found}
    shares = {f"{step.path} homophily ({step.relation})": step.local_homophily for step in found}
    return {
        **{name: _known(values, homophily_bins) for name, values in shares.items() if np.isfinite(values).any()},
        **{name: _known(values, degree_bins) for name, values in counts.items() if np.ptp(values) > 0},
    }


def _known(values: np.ndarray, binned: Callable[[np.ndarray], Bins]) -> Feature:
    return Feature(lambda _: True, lambda _: values, binned)


def id_column(run: Predictions) -> str:
    return "id" if run.task.noun == "row" and not run.is_numbered else run.task.noun


def score_columns(run: Predictions) -> list[str]:
    """Two classes are listed by the probability that a threshold cuts, and by a lone logit, which may be any score."""
    if not takes_threshold(run):
        return ["confidence"] if run.task.has_classes and run.scores.ranks else []
    probability = [f"probability of {run.class_names[1]}"] if run.scores.has_probabilities else []
    is_lone_score = run.scores.kind != "probabilities" and run.scores.values.shape[1] == 1
    return [*probability, "score"] if is_lone_score else probability


def own_columns(run: Predictions) -> dict[str, np.ndarray]:
    """Return the user's columns. One that has the name of a built-in feature or table column gets a suffix."""
    reserved = [*_built_in(run), "class", id_column(run), "split", "true", "predicted", *score_columns(run)]
    reserved += [column.format(name) for column in _TABLE_COLUMNS[run.task.kind] for name in run.class_names]
    if run.task.level == "node":
        reserved += MEASURED
    taken = [*reserved, *run.columns]
    return {
        unused_name(name, taken, " (column)") if name in reserved else name: values
        for name, values in run.columns.items()
    }


def feature_bins(run: Predictions, rows: np.ndarray, feature: str, *, by_class: bool = True) -> Bins:
    """Group counted rows by one of `features(run)`. With `by_class`, true pairs and negatives are kept apart."""
    if feature not in features(run):
        raise InputError(
            f"{run.origin.name} cannot be sliced by {feature!r}.", f"Choose from {some(features(run), 12)}."
        )
    found = _bins(run, rows, feature, None)
    if not (by_class and run.task.is_links) or run.task.is_recommendation or feature in ("class", "confidence"):
        return found
    # What makes a true pair easy makes a negative hard, so in one slice each would hide the other's mistakes.
    labels = [f"{label}, {name}" for label in found.labels for name in run.class_names]
    return Bins(2 * found.codes.astype(np.int64) + run.labels[rows], labels)


def value_bins(run: Predictions, rows: np.ndarray, feature: str) -> Bins:
    """Group counted rows by one of `nameable_features(run)`, with a bin for each value of a column."""
    if feature in _features(run):
        return _bins(run, rows, feature, MAX_ASKED_VALUES)
    assert run.times is not None
    starts, codes = np.unique(run.times[rows].astype(f"datetime64[{_CALENDAR[feature]}]"), return_inverse=True)
    return Bins(codes, ["(blank)" if np.isnat(start) else str(start) for start in starts])


def _bins(run: Predictions, rows: np.ndarray, feature: str, most: int | None) -> Bins:
    if feature == "class":
        return Bins(run.labels[rows], list(run.class_names))
    if built_in := _built_in(run).get(feature):
        return built_in.binned(built_in.values(run)[rows])
    return column_bins(own_columns(run)[feature][rows], most)
