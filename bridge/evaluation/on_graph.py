"""Join the scores of nodes, or of pairs of nodes, with their graph."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bridge.analysis.features import unused_name
from bridge.core import Dataset, MissingError, Origin, Parts, Run, Scores, Split, Targets, counted
from bridge.core.ids import coded, positions, rows_of
from bridge.core.validation import check_cells, check_finite, labelled_rows

_TEXT = np.dtypes.StringDType()


def predictions_on(
    dataset: Dataset,
    split: Split,
    scores: Scores,
    origin: Origin,
    embeddings: np.ndarray | None = None,
    present: np.ndarray | None = None,
) -> Run:
    """The dataset and the split in `origin` are filled in here. `present` marks the nodes that have scores."""
    targets = dataset.targets or Targets("classification", dataset.labels, ())
    splits, notes = _counted_rows(split.parts, targets.values, scores, origin.name, present)
    origin = replace(origin, dataset=dataset.name, split=split.description, split_index=split.index)
    return Run(
        scores=scores,
        labels=targets.values,
        splits=splits,
        ids=dataset.ids,
        class_names=targets.names,
        origin=replace(origin, notes=(*origin.notes, *notes)),
        train_nodes=split.parts.get("train", np.zeros(0, dtype=np.int64)),
        edges=dataset.edges.index,
        embeddings=embeddings,
        columns=dataset.nodes.columns,
        target_kind=targets.kind,
        dataset=dataset,
    )


def _counted_rows(
    parts: Parts, labels: np.ndarray, scores: Scores, file_name: str, present: np.ndarray | None
) -> tuple[Parts, list[str]]:
    """Return each split's labelled rows among those `present`, and notes on all that were left out."""
    is_file, present = present is not None, np.ones(len(labels), dtype=bool) if present is None else present
    labelled, in_split = labelled_rows(labels), np.zeros(len(labels), dtype=bool)
    splits, notes = {}, []
    for name, rows in parts.items():
        in_split[rows] = True
        wanted = rows[labelled[rows]]
        if len(kept := wanted[present[wanted]]):
            splits[name] = kept
        if 0 < len(kept) < len(wanted):
            which = "labelled" if name == "all" else name
            notes.append(f"{len(kept):,} of the {len(wanted):,} {which} nodes are in the file")
    if not splits:
        raise MissingError(f"{file_name} has no labelled row in any split.", "Check the labels, the ids and the split.")
    scored, what = np.flatnonzero(in_split & labelled & present), f"The scores of {file_name}"
    if labels.ndim == 1:
        check_finite(scores.values, scored, what)
    else:
        check_cells(scores.values, labels, scored, what)
    if is_file and "all" not in splits:
        notes.append(counted(len(splits), "split"))
    if absent := [name for name in parts if name not in splits]:
        notes.append(f"no labelled {' or '.join(absent)} rows")
    if n := int((present & ~labelled).sum()):
        notes.append(f"{counted(n, 'unlabelled row')} left out")
    if n := int((present & labelled & ~in_split).sum()):
        notes.append(f"{counted(n, 'row')} in no split left out")
    return splits, notes


def pair_columns_in(dataset: Dataset, arrays: Mapping[str, np.ndarray]) -> tuple[str, ...]:
    """Find two columns that both repeat the names of nodes. Numbers could be anything, so they need usual headers."""
    if dataset.ids.dtype.kind != "T":
        return ()
    texts = {name: coded(array)[0] for name, array in arrays.items() if array.ndim == 1 and array.dtype.kind == "T"}
    ends = tuple(name for name, distinct in texts.items() if (positions(distinct, dataset.ids) >= 0).mean() > 0.5)
    return ends if len(ends) == 2 and all(len(texts[name]) < len(arrays[name]) for name in ends) else ()


def pairs_on(dataset: Dataset, run: Run) -> Run:
    """Give the run the graph's edges, and a column for each of its nodes' own. No score, label or split changes."""
    if run.ids.ndim == 1:
        raise MissingError(
            f"{run.origin.name} does not name its pairs, so they cannot be found in {dataset.name}.",
            "Save them as the columns source and target, or leave out the dataset.",
        )
    ends = rows_of(run.ids.ravel(), dataset.ids, run.origin.name, dataset.name).reshape(-1, 2).T
    of_nodes = dict(dataset.nodes.columns)
    if dataset.class_names:
        of_nodes[unused_name("node class", [*of_nodes])] = np.array([*dataset.class_names, ""], _TEXT)[dataset.labels]
    columns = dict(_of_pairs(name, values, ends) for name, values in of_nodes.items())
    joined = replace(run, edges=dataset.edges.index, node_ids=dataset.ids, columns=columns | run.columns)
    return joined.with_origin(dataset=dataset.name)


def _of_pairs(name: str, values: np.ndarray, ends: np.ndarray) -> tuple[str, np.ndarray]:
    """Turn the nodes' values into one for each pair: how far two numbers are apart, the text that both have, or,
    where hardly any two nodes share one, as with people's names, both texts.
    """
    if values.dtype.kind in "iuf":
        return f"difference in {name}", np.abs(np.subtract(*values[ends].astype(np.float64)))
    first, second = values[ends].astype(_TEXT)
    if len(coded(values)[0]) > max(12, len(values) / 2):
        return name, first + " → " + second
    shared = np.where(first == second, first, "(differs)")
    return name, np.where((first == "") | (second == ""), "", shared)
