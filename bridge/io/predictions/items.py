"""Tell whether a file's rows are nodes, pairs of nodes or graphs."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bridge.core import InputError, Level, some
from bridge.core.ids import alike, coded, lists_by_column, plain_ids, positions
from bridge.core.validation import as_column, is_whole
from bridge.io import aliases
from bridge.io.predictions.layout import Layout
from bridge.io.predictions.pair_names import are_of_two_kinds, end_key, named_ends

Arrays = Mapping[str, np.ndarray]
_ENDS = ("source src from head u node1 node_1 node_a", "target dst tgt dest destination to tail v node2 node_2 node_b")
_PAIR_ARRAYS = ("edge_label_index pairs node_pairs",)
_GRAPH_IDS = ("graph_id graph_ids graph graph_idx graph_index graph_name gid",)
_LABELS = {
    "edge": "edge_label edge_labels link linked connected is_link is_edge has_edge exists rating",
    "graph": "graph_label graph_labels",
}
_SURE_GROUPS, _LIKELY_GROUPS = "rank_group query_id qid", "group groups group_id query"
_FEW_GROUPS = 10  # so few are kinds of pairs, to slice by
_PAIRS_HINT = "Choose the two columns (--pairs A,B, or Pair columns under Columns on the page)"


@dataclass(frozen=True, eq=False)
class Items:
    level: Level
    layout: Layout  # with the ids and the labels that this level implies
    pair_columns: tuple[str, ...] = ()
    pairs: np.ndarray | None = None  # (n, 2)


def find_items(arrays: Arrays, layout: Layout, n_nodes: int | None = None) -> Items:
    """`n_nodes` is that of the dataset, if the file is scored against one."""
    if layout.pairs and layout.level not in (None, "edge"):
        raise InputError(f"Pair columns were chosen, but the level is {layout.level}.", "Leave out one or the other.")
    is_open = layout.level is None and not layout.pairs
    has_node_ids = layout.ids not in (None, aliases.NONE) or aliases.named(arrays, aliases.IDS[:1], "node ids", "--ids")
    if layout.level == "edge" or layout.pairs or (is_open and not has_node_ids):
        columns = tuple(aliases.chosen(arrays, name) for name in layout.pairs) or _pair_columns(arrays, layout, is_open)
        columns = columns or _other_pair_columns(arrays, layout, n_nodes)
        if columns:
            rest = {name: values for name, values in arrays.items() if name not in columns}
            layout = replace(_with_labels(rest, layout, "edge"), ids=aliases.NONE)
            pairs = _pairs(arrays, columns)
            has_graph = n_nodes is not None or aliases.named(rest, aliases.EDGES, "edges")
            return Items("edge", layout, columns, pairs if has_graph else _with_kinds(pairs, columns))
        if not is_open:
            return Items("edge", replace(_with_labels(arrays, layout, "edge"), ids=aliases.NONE))  # rows are numbered
    if layout.level == "node":
        return Items("node", layout)
    ids = layout.ids or aliases.named(arrays, _GRAPH_IDS, "graph ids", "--ids")
    # Nodes of many graphs also have a graph_id, but theirs repeats.
    named_so = ids and aliases.key(ids) in _GRAPH_IDS[0].split() and _distinct_share(arrays.get(ids, np.zeros(0))) > 0.9
    if layout.level == "graph" or (named_so and (layout.ids or not has_node_ids)):
        return Items("graph", replace(_with_labels(arrays, layout, "graph"), ids=ids))
    return Items("node", layout)


def find_groups(arrays: Arrays, wanted: str | None, labels: np.ndarray | None, pairs: np.ndarray | None) -> str | None:
    """Name the column within whose groups true pairs are ranked. A mere `group` may be one to slice by."""
    if wanted:
        return None if wanted == aliases.NONE else aliases.chosen(arrays, wanted)
    name = aliases.named(arrays, (_SURE_GROUPS, _LIKELY_GROUPS), "ranking groups", "--groups")
    if name is None or aliases.key(name) in _SURE_GROUPS.split():
        return name
    if labels is None or as_column(arrays[name]).shape != labels.shape:
        return None
    groups, codes = coded(as_column(arrays[name]))
    classes, class_codes = coded(labels)
    sizes = [np.bincount(codes[class_codes == i], minlength=len(groups)) for i in range(min(len(classes), 3))]
    has_one_true_pair = any((size == 1).mean() >= 0.8 for size in sizes)
    if has_one_true_pair or (pairs is not None and any(_goes_with(codes, end) for end in pairs.T)):
        return name
    if len(groups) <= _FEW_GROUPS and aliases.key(name) != "query":
        return None
    raise InputError(
        f"{name!r} could hold the groups within which true pairs are ranked, but they do not have one each.",
        "Choose that column, or none to rank among all negatives.",
        options=["--groups"],
    )


def _goes_with(group_codes: np.ndarray, end: np.ndarray) -> bool:
    """Say whether each group holds the candidates of a single node."""
    return len(np.unique(coded(end)[1] * len(end) + group_codes)) == group_codes.max() + 1


def _pair_columns(arrays: Arrays, layout: Layout, is_open: bool) -> tuple[str, ...]:
    """Where the level is open, names are not enough: a classifier's file may have a source and a target too."""
    tiers = _PAIR_ARRAYS if is_open else (*_PAIR_ARRAYS, *aliases.EDGES)
    if (whole := aliases.named(arrays, tiers, "pairs", "--pairs")) and arrays[whole].ndim == 2:
        return (whole,)
    free = [name for name in arrays if name not in (layout.labels, *layout.scores, *layout.targets)]
    ends = [[name for name in free if {end_key(name), aliases.key(name)} & {*words.split()}] for words in _ENDS]
    if not all(ends):
        return ()
    if len(ends[1]) > 1:  # beside src and dst, a target is the label
        ends[1] = [name for name in ends[1] if aliases.key(name) != "target"]
    if any(len(found) != 1 for found in ends):
        if is_open and not all(_could_be_ids(arrays[name]) for found in ends for name in found):
            return ()
        raise InputError(
            f"Any of {some(ends[0] + ends[1])} could name the pairs.",
            f"{_PAIRS_HINT}, or the level node.",
            options=["--level"],
        )
    columns = (ends[0][0], ends[1][0])
    return columns if not is_open or _look_like_pairs(arrays, columns, layout) else ()


def _other_pair_columns(arrays: Arrays, layout: Layout, n_nodes: int | None) -> tuple[str, ...]:
    """Find ends under headers that a table of nodes could have too, such as the row and col of a grid."""
    taken = {layout.labels, layout.split_column, *layout.scores, *layout.targets}
    labels = " ".join(aliases.LABELS).split()
    ids = {name: values for name, values in arrays.items() if name not in taken and aliases.key(name) not in labels}
    ids = {name: values for name, values in ids.items() if values.size and _could_be_ids(values)}
    found = named_ends(ids)
    if layout.level is None and found:
        if len(ids[found[0][0]]) == n_nodes or any(aliases.key(name) in aliases.IDS[1].split() for name in ids):
            found = [pair for pair in found if n_nodes is None and _cannot_describe_a_row(pair)]
        found = [pair for pair in found if _are_distinct_pairs(arrays, pair)]
    if len(found) > 1:
        raise InputError(
            f"Each of {some(' and '.join(pair) for pair in found)} could name the pairs.",
            f"{_PAIRS_HINT}, or the level node.",
            options=["--level"],
        )
    return found[0] if found else ()


def _cannot_describe_a_row(columns: tuple[str, str]) -> bool:
    """Beside an id of the row's own, id1 and id2 are still a pair, but row and col may be its place."""
    return are_of_two_kinds(columns) or all(re.search(r"id|node", name.lower()) for name in columns)


def _are_distinct_pairs(arrays: Arrays, columns: tuple[str, str]) -> bool:
    first, second = (arrays[name] for name in columns)
    if len(first) != len(second) or any(
        (end == "" if end.dtype.kind == "T" else end != end).any() for end in (first, second)
    ):
        return False
    return _distinct_share(coded(first)[1] * len(first) + coded(second)[1]) > 0.5


def _with_kinds(pairs: np.ndarray, columns: tuple[str, ...]) -> np.ndarray:
    """Users and items are often each numbered from 0, and must not be taken for the same nodes."""
    if not are_of_two_kinds(columns) or pairs.dtype.kind == "T":
        return pairs
    kinds = np.array([f"{end_key(name)} " for name in columns], dtype=np.dtypes.StringDType())
    return kinds + pairs.astype(np.dtypes.StringDType())


def _could_be_ids(values: np.ndarray) -> bool:
    return values.ndim == 1 and (values.dtype.kind == "T" or is_whole(np.nan_to_num(values)))


def _look_like_pairs(arrays: Arrays, columns: tuple[str, str], layout: Layout) -> bool:
    first, second = (as_column(arrays[name]) for name in columns)
    if not (_could_be_ids(first) and _could_be_ids(second) and len(first) == len(second) > 0):
        return False
    codes = [coded(end)[1] for end in (first, second)]
    rest = {name: values for name, values in arrays.items() if name not in columns}
    label_words = " ".join([*aliases.LABELS, _LABELS["edge"]]).split()
    if aliases.key(columns[1]) == "target" and not (
        layout.labels or any(aliases.key(one) in label_words for one in rest)
    ):
        shared = positions(second, first) >= 0
        return bool(shared.mean() > 0.5 and codes[1].max() > max(10, 2 * math.sqrt(len(first)), len(rest)))
    return _distinct_share(codes[0] * len(first) + codes[1]) > 0.1


def _distinct_share(values: np.ndarray) -> float:
    return len(coded(values.ravel())[0]) / max(1, values.size)


def _pairs(arrays: Arrays, columns: tuple[str, ...]) -> np.ndarray:
    ends = [arrays[name] for name in columns]
    if len(ends) == 1 and ends[0].ndim == 2 and 2 in ends[0].shape:
        ends = list(ends[0] if lists_by_column(ends[0], columns[0]) else ends[0].T)
    if len(ends) != 2 or len(set(columns)) < len(columns) or len(ends[0]) != len(ends[1]):
        raise InputError(f"{some(map(repr, columns))} cannot name one pair of nodes in each row.", f"{_PAIRS_HINT}.")
    ends = [plain_ids(end, name) for end, name in zip(ends, (columns[0], columns[-1]), strict=True)]
    return np.column_stack(alike(ends))


def _with_labels(arrays: Arrays, layout: Layout, level: Level) -> Layout:
    """A PyG link batch has edge_label beside the nodes' y. In a table, the usual names come first."""
    if layout.labels or layout.targets:
        return layout
    tiers = (f"{level}_label", *aliases.LABELS, _LABELS[level])
    return replace(layout, labels=aliases.named(arrays, tiers, "labels", "--labels"))
