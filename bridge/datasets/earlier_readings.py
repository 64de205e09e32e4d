"""How a graph's files were read for checkpoints of version 1, which know their data only by a digest."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice

import numpy as np

from bridge.core import Dataset
from bridge.datasets.own_features import named_features

_CODES = (-999, -9999, -99, -9, -1, 0, -100, 99, 999, 9999)
_MOST_ORDERS = 300


def with_earlier_features(dataset: Dataset, n_features: int) -> Iterator[Dataset]:
    """Yield the graph with each set of `n_features` columns that its node table may have given.

    A second id was a feature, and a column of joined numbers was none.
    """
    if dataset.features is None or dataset.n_features == n_features:
        return
    own = dict(zip(dataset.nodes.feature_names, dataset.features.T, strict=False))
    spare = {name: values for name, values in dataset.nodes.columns.items() if values.dtype.kind != "T"}
    matrices = [name.removesuffix(" 0") for name in own if name.endswith(" 0")]
    plain = {name: values for name, values in own.items() if name.rpartition(" ")[0] not in matrices}
    named = {name: spare[name] for name in named_features(spare)}
    for kept, added in ((own, spare), (plain, spare), (plain, {}), (named, {})):
        if n_features and len(kept) + len(added) == n_features:
            columns = kept | added
            for order in _merges(list(kept), list(added)):
                features = np.column_stack([columns[name] for name in order]).astype(np.float32)
                yield dataset.with_nodes(features=features, feature_names=tuple(order))
    if not n_features:
        yield dataset.with_nodes(features=None, feature_names=())


def _merges(kept: list[str], added: list[str]) -> Iterator[list[str]]:
    """Each list is in the table's order, but how they lay among each other is not recorded."""
    yield [*kept, *added]
    size = len(kept) + len(added)
    for places in islice(combinations(range(size), len(added)), _MOST_ORDERS) if kept and added else ():
        sources = iter(kept), iter(added)
        yield [next(sources[place in places]) for place in range(size)]


def with_earlier_targets(dataset: Dataset) -> Iterator[Dataset]:
    """Yield the graph, and then with each code that was counted as a value where a target is now missing."""
    yield dataset
    if (targets := dataset.targets) and targets.kind == "regression" and np.isnan(targets.values).any():
        for code in _CODES:
            yield replace(dataset, targets=replace(targets, values=np.nan_to_num(targets.values, nan=code)))
