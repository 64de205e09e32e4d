"""Read the pairs that a link predictor's script held out, under the names that PyG, OGB and DGL's tutorials use."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bridge.core import SPLITS, Dataset, Graph, MismatchError, MissingError, Parts, Split
from bridge.core.digests import digest_of
from bridge.core.ids import alike, plain_ids, rows_of
from bridge.datasets.links import link_keys, pair_keys, pairs_of, random_non_links, split_links
from bridge.io import aliases
from bridge.io.splits import find_splits

MAX_DRAWN = 20_000  # train links, where the file lists none or no negatives for them
SAVE_LINKS = (
    "Save the three Data of PyG's RandomLinkSplit, OGB's get_edge_split(), or a table with the columns source, "
    "target, label and split."
)
Arrays = Mapping[str, np.ndarray]
_PAIR_WORDS = {"edge", "edges", "pairs", "links", "pos", "neg", "positives", "negatives"}
_ENDS = {"u": "sources", "src": "sources", "source": "sources", "v": "targets", "dst": "targets", "target": "targets"}


@dataclass(frozen=True, eq=False)
class Links:
    """Pairs of nodes, with and without a link, in train, val and test."""

    pairs: np.ndarray  # (2, n) rows of the node table
    labels: np.ndarray
    parts: Parts
    groups: np.ndarray | None = None  # where each link has negatives of its own
    val_is_shown: bool = False  # the val links carry messages when test is scored, as in PyG's RandomLinkSplit
    is_directed: bool = False  # holding out an edge leaves its reverse in the graph
    notes: tuple[str, ...] = ()

    def of(self, *names: str) -> np.ndarray:
        """The (2, n) true links of these parts."""
        rows = np.concatenate([self.parts.get(name, np.zeros(0, dtype=np.int64)) for name in names])
        return self.pairs[:, rows[self.labels[rows] == 1]]

    def keys(self, pairs: np.ndarray, n_nodes: int) -> np.ndarray:
        return pairs[0] * n_nodes + pairs[1] if self.is_directed else pair_keys(pairs, n_nodes)

    def shown(self, dataset: Dataset, part: str = "train") -> Dataset:
        """The graph along which messages pass when this part is scored. No link is ever in it that is scored then."""
        edges, n_nodes = dataset.edges, dataset.n_nodes
        shows_val = part == "test" and self.val_is_shown
        hidden = self.of("test") if shows_val else self.of("val", "test")
        kept = ~np.isin(self.keys(edges.index, n_nodes), self.keys(hidden, n_nodes))
        return replace(dataset, graph=Graph.of(dataset.nodes, edges.take(kept)))

    def as_rows(self) -> Parts:
        """All that predicting needs beside the pairs, as lists of rows, which a checkpoint can hold."""
        flags = {name: np.arange(int(getattr(self, name))) for name in ("val_is_shown", "is_directed")}
        return self.parts | {"links": np.flatnonzero(self.labels), **flags}

    @classmethod
    def from_rows(cls, pairs: np.ndarray, rows: Parts) -> "Links":
        labels = np.isin(np.arange(pairs.shape[1]), rows["links"]).astype(np.int64)
        parts = {name: rows[name] for name in SPLITS if name in rows}
        return cls(pairs, labels, parts, None, bool(len(rows["val_is_shown"])), bool(len(rows["is_directed"])))


class LinkSplit(Split):
    """A split of pairs. Whatever wants the rows of nodes from it gets a refusal."""

    links: Links

    def __init__(self, links: Links, description: str) -> None:
        vars(self).update(links=links, description=description, source="own", index=None)

    def __repr__(self) -> str:
        return f"LinkSplit({self.description!r})"

    @property
    def parts(self) -> Parts:
        raise MismatchError(
            f"The split is {self.description}. Such pairs of nodes suit only a link predictor "
            "that is rebuilt from its weights.",
            "Give a split of the nodes, or none.",
            options=["--splits FILE"],
        )

    @property
    def digest(self) -> str:
        return digest_of(self.links.pairs, *self.links.as_rows().values())


def role_of(name: str) -> tuple[str, str] | None:
    """Say which part an array belongs to, and what it holds.

    >>> [role_of(name) for name in ("valid.edge_neg", "2.edge_label", "val_data.edge_index", "test_pos_u")]
    [('val', 'negative pairs'), ('test', 'labels'), ('val', 'messages'), ('test', 'sources')]
    """
    words = aliases.key(name).split("_")
    part = next((aliases.SPLIT_WORDS[word] for word in words if word in aliases.SPLIT_WORDS), None)
    if part is None and "edge" in words and (place := name.split(".")[-2:-1]) in (["0"], ["1"], ["2"]):
        part = SPLITS[int(place[0])]  # RandomLinkSplit's tuple
    own = set(aliases.last_key(name).split("_"))
    sign = "negative " if {"neg", "negative", "negatives", "false"} & set(words) else ""
    is_signed = bool(sign or {"pos", "positive", "positives"} & set(words))
    if part is None or own & {"mask", "weight", "attr", "type"} or "_parent" in name.split("."):
        return None
    if own & _ENDS.keys() and (is_signed or "node" in own):
        return part, sign + _ENDS[min(own & _ENDS.keys())]
    if {"edge", "label"} <= own and "index" not in own:
        return None if is_signed else (part, "labels")
    if {"edge", "index"} <= own and "label" not in own and not is_signed:
        return part, "messages"
    return (part, f"{sign}pairs") if own & _PAIR_WORDS else None


def name_a_split(names: Iterable[str]) -> bool:
    """Edges for each part may as well be a node classifier's subgraphs. Only a link predictor needs negatives."""
    return any(role == "labels" or "negative" in role for _, role in filter(None, map(role_of, names)))


def find_links(arrays: Arrays, dataset: Dataset, file_name: str) -> Links | None:
    """Return None unless the arrays hold pairs with their negatives or labels."""
    by_part: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for name, array in arrays.items():
        if role := role_of(name):
            by_part[role[0]][role[1]] = _as_pairs(array) if role[1].endswith(("pairs", "messages")) else array
    if not name_a_split(arrays):
        by_part = _from_table(arrays, dataset)
    if not by_part:
        return None

    def rows(ids: np.ndarray) -> np.ndarray:
        return rows_of(plain_ids(ids.ravel(), file_name), dataset.ids, file_name, dataset.name).reshape(ids.shape)

    read = {name: found for name in SPLITS if (found := _labelled_pairs(by_part.get(name, {}), name, file_name))}
    if not read.keys() - {"train"}:
        raise MissingError(f"{file_name} holds no val or test pairs.", SAVE_LINKS)
    links = _joined({name: (rows(pairs), labels, groups) for name, (pairs, labels, groups) in read.items()})
    test = by_part.get("test", {})
    messages = rows(test["messages"]) if "messages" in test and test.keys() & {"pairs", "sources"} else None
    is_pygs = any("edge_label" in name for name in arrays if role_of(name))
    return _with_train(_placed(links, dataset, file_name, messages, is_pygs), dataset)


def stand_in_links(dataset: Dataset) -> Links:
    """A split like the usual ones, on which a model can be looked at while its own is unknown."""
    pairs, parts = split_links(dataset.edges.index, dataset.n_nodes, 0)
    labels = np.isin(pair_keys(pairs, dataset.n_nodes), link_keys(dataset.edges.index, dataset.n_nodes))
    return Links(pairs, labels.astype(np.int64), parts)


Labelled = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # (2, n) pairs, their labels, and any groups


def _as_pairs(array: np.ndarray) -> np.ndarray:
    return array.T if array.ndim == 2 and array.shape[1] == 2 and len(array) != 2 else array


def _from_table(arrays: Arrays, dataset: Dataset) -> dict[str, dict[str, np.ndarray]]:
    """Read one list of pairs, with a label and a part for each."""
    first, second, pairs = (names.find(arrays) for names in (aliases.FIRST_END, aliases.SECOND_END, aliases.PAIRS))
    if pairs:
        ends = _as_pairs(arrays[pairs])
    elif first and second and arrays[first].shape == arrays[second].shape:
        ends = np.stack(alike([arrays[first], arrays[second]]))
    else:
        return {}
    label = aliases.PAIR_LABELS.find(name for name in arrays if name not in (first, second))
    if not label or ends.shape != (2, *arrays[label].shape) or (ends.shape[1] == dataset.n_nodes and not pairs):
        return {}
    parts = next(iter(find_splits(arrays, np.arange(ends.shape[1])).versions), {})
    return {name: {"pairs": ends[:, rows], "labels": arrays[label][rows]} for name, rows in parts.items()}


def _labelled_pairs(found: Arrays, part: str, file_name: str) -> Labelled | None:
    pairs, negatives, groups = found.get("pairs", found.get("messages")), found.get("negative pairs"), None
    sources, others = found.get("sources", np.zeros(0)), found.get("negative targets", np.zeros(0))
    if sources.ndim == 1 and "targets" in found and found["targets"].shape == sources.shape:
        pairs = np.stack([sources, found["targets"]])
    if others.ndim == 2 and len(others) == len(sources):  # OGB's citation2 has negatives for each source
        negatives, own = np.stack([sources.repeat(others.shape[1]), others.ravel()]), np.arange(len(sources))
        groups = np.r_[own, own.repeat(others.shape[1])]
    elif "negative sources" in found and found["negative sources"].shape == others.shape:
        negatives = np.stack([found["negative sources"], others])
    if (pairs is None or not pairs.size) and (part == "train" or negatives is None or not negatives.size):
        return None
    listed = [array for array in (pairs, negatives) if array is not None]
    labels = found.get("labels", np.ones(listed[0].shape[-1]))
    if pairs is None or any(array.ndim != 2 or len(array) != 2 for array in listed) or labels.shape != pairs.shape[1:]:
        raise MismatchError(f"The {part} pairs in {file_name} are not two nodes each, with one label.", SAVE_LINKS)
    if labels.dtype.kind == "T" or not np.isin(labels, (0, 1)).all():
        raise MismatchError(f"The {part} pairs in {file_name} have labels other than 0 and 1.", SAVE_LINKS)
    labels = np.r_[labels, np.zeros(0 if negatives is None else negatives.shape[1])].astype(np.int64)
    if part != "train" and labels.min() == labels.max():
        raise MissingError(
            f"The {part} pairs in {file_name} are all {'links' if labels[0] else 'non-links'}, and a result depends on "
            "which others they are ranked against.",
            f"Save the links with their negatives. {SAVE_LINKS}",
        )
    return np.hstack(listed), labels, groups


def _joined(parts: Mapping[str, Labelled]) -> Links:
    pairs, labels, groups = zip(*parts.values(), strict=True)
    sizes = [len(part) for part in labels]
    starts = np.cumsum([0, *sizes])
    rows = {name: np.arange(starts[i], starts[i + 1]) for i, name in enumerate(parts)}
    numbers = [starts[i] + (np.zeros(sizes[i], np.int64) if own is None else own) for i, own in enumerate(groups)]
    is_grouped = any(own is not None for own in groups)
    return Links(np.hstack(pairs), np.concatenate(labels), rows, np.concatenate(numbers) if is_grouped else None)


def _placed(links: Links, dataset: Dataset, file_name: str, messages: np.ndarray | None, is_pygs: bool) -> Links:
    """Check that the pairs are this graph's, and find which edges the script passed messages along for test."""
    edges, n_nodes, true = dataset.edges.index, dataset.n_nodes, links.of(*SPLITS)
    known = pair_keys(edges, n_nodes)  # with the loops, which RandomLinkSplit holds out as it does any edge
    in_graph = {name: np.isin(pair_keys(links.of(name), n_nodes), known).mean() for name in links.parts}
    # OGB's graphs hold the train links alone.
    if any(fraction < 0.9 and (name == "train" or fraction > 0.1) for name, fraction in in_graph.items()) or (
        is_pygs and min(in_graph.values()) < 0.9
    ):
        raise MismatchError(
            f"Most links in {file_name} are no edges of {dataset.name}, so its nodes are in another order, or belong "
            "to another dataset.",
            "Give the graph that the script used.",
        )
    is_one_way = not (dataset.edges.undirected or dataset.graph.is_symmetric)
    links = replace(links, is_directed=is_one_way, val_is_shown=is_pygs and "val" in links.parts)
    if is_one_way and not np.isin(links.keys(true, n_nodes), links.keys(edges, n_nodes)).all():
        links = replace(links, is_directed=False)  # the script made the graph undirected first
    if messages is None:
        return links
    theirs = link_keys(messages, n_nodes)
    if "val" in links.parts:
        links = replace(links, val_is_shown=bool(np.isin(link_keys(links.of("val"), n_nodes), theirs).all()))
    ours = link_keys(links.shown(dataset, "test").edges.index, n_nodes)
    if len(differing := np.setdiff1d(np.setxor1d(ours, theirs), pair_keys(links.of("val", "test"), n_nodes))):
        raise MismatchError(
            f"The test edge_index in {file_name} differs in {len(differing):,} links from {dataset.name} without its "
            "held-out links.",
            "Give the graph that the script split.",
        )
    return links


def _with_train(links: Links, dataset: Dataset) -> Links:
    """Scripts draw new negatives in each epoch, and save none. So the recipe is inferred on some drawn here."""
    if "train" in links.parts and not links.labels[links.parts["train"]].all():
        return links
    n_nodes, random = dataset.n_nodes, np.random.default_rng(0)
    true = links.of("train") if "train" in links.parts else links.shown(dataset).edges.index
    true = true[:, true[0] != true[1]]
    true = true[:, np.sort(random.permutation(true.shape[1])[:MAX_DRAWN])]
    taken = link_keys(np.hstack([dataset.edges.index, links.pairs]), n_nodes)
    held_out = {
        name: (links.pairs[:, rows], links.labels[rows], None if links.groups is None else links.groups[rows] - rows[0])
        for name, rows in links.parts.items()
        if name != "train"
    }
    if true.size and len(taken) < 0.9 * n_nodes * (n_nodes - 1) / 2:
        false = pairs_of(np.unique(random_non_links(taken, n_nodes, true.shape[1], random)), n_nodes)
        held_out = {
            "train": (np.hstack([true, false]), np.repeat([1, 0], [true.shape[1], false.shape[1]]), None)
        } | held_out
    notes = ("the non-links of train were drawn here",)
    return replace(_joined(held_out), val_is_shown=links.val_is_shown, is_directed=links.is_directed, notes=notes)
