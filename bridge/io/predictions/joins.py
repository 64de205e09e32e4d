"""Join arrays that were saved apart into one table: true pairs and negatives, or one split after another."""

from collections.abc import Iterable

import numpy as np

from bridge.core import SPLITS, AmbiguousError, MismatchError, some
from bridge.core.ids import positions
from bridge.core.validation import as_column
from bridge.io import aliases
from bridge.io.columns import Table, without
from bridge.io.predictions.score_columns import score_name
from bridge.io.splits import split_named

_COLUMN_OF_KIND = {"logits": "logit", "probabilities": "prob", "log-probabilities": "log_prob"}
_Found = dict[tuple[str | None, str], dict[int, str]]  # by split and by the rest of the name, each outcome's array


def joined_by_outcome(arrays: Table, *, is_sure: bool = False) -> tuple[Table, list[str]] | None:
    """Join scores as OGB and DGL keep them, and name the arrays. Return None unless there are such, and no labels.

    (n, k) negatives beside (n,) true pairs are each pair's own rivals. `is_sure` says that the rows are pairs.

    >>> table, _ = joined_by_outcome({"y_pred_pos": np.array([0.5]), "y_pred_neg": np.array([[0.25, 2.0]])})
    >>> {name: values.tolist() for name, values in table.items()}
    {'score': [0.5, 0.25, 2.0], 'label': [1, 0, 0], 'rank_group': [0, 0, 0]}
    """
    found = _outcome_arrays(arrays)
    if not found or any(map(aliases.LABELS.matches, arrays)):
        return None
    used = [name for pair in found.values() for name in pair.values()]
    splits, words = {split for split, _ in found}, {word for _, word in found}
    if len(words) > 1 or (None in splits and len(splits) > 1):
        raise AmbiguousError(
            f"{some(used)} are several sets of scores for true pairs and negatives.", "Keep one for each split."
        )
    if not is_sure and all(arrays[pair[0]].shape == arrays[pair[1]].shape for pair in found.values()):
        raise AmbiguousError(
            f"{some(used)} could score true pairs and negatives, or two classes of the same nodes.",
            "For the first, choose the level edge. For the second, choose the dataset or add labels.",
            options=["--level edge"],
        )
    (word,) = words
    column = _COLUMN_OF_KIND.get(score_name(word)[0], "score")
    tables = {split: _table(arrays, found[split, word], column) for split in (*SPLITS, None) if split in splits}
    if len({tuple(table) for table in tables.values()}) > 1:
        raise MismatchError(
            "Only some splits give each true pair its own negatives.", "Save all of them in the same way."
        )
    pieces = list(tables.values())
    joined = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    if None not in splits:
        joined["split"] = _split_column(tables, [len(piece["label"]) for piece in pieces])
    return joined, used


def _outcome_arrays(arrays: Table) -> _Found:
    found: _Found = {}
    for name in arrays:
        words = aliases.key(name).split("_")
        outcomes = [aliases.OUTCOMES[word] for word in words if word in aliases.OUTCOMES]
        rest = "_".join(word for word in words if word not in aliases.OUTCOMES and not split_named(word))
        called, suffix = score_name(rest)
        if len(outcomes) == 1 and called and not suffix:
            found.setdefault((next(filter(None, map(split_named, words)), None), rest), {})[outcomes[0]] = name
    return {key: pair for key, pair in found.items() if len(pair) == 2}


def _table(arrays: Table, pair: dict[int, str], column: str) -> dict[str, np.ndarray]:
    true, false = as_column(arrays[pair[1]]), as_column(arrays[pair[0]])
    has_groups = false.ndim == 2 and len(false) == len(true)
    if true.ndim != 1 or not (false.ndim == 1 or has_groups) or "T" in (true.dtype.kind, false.dtype.kind):
        raise MismatchError(
            f"{pair[1]!r} and {pair[0]!r} have the shapes {true.shape} and {false.shape}.",
            "Save numbers: (n,) for the true pairs, and for the negatives (m,), or (n, k) where each true pair has "
            "its own.",
        )
    table = {column: np.r_[true, false.ravel()], "label": np.repeat([1, 0], [true.size, false.size])}
    own = np.arange(len(true))
    return table | ({"rank_group": np.r_[own, own.repeat(false.shape[1])]} if has_groups else {})


def joined_by_split(arrays: Table, node_ids: np.ndarray | None = None) -> tuple[Table, list[str]]:
    """Join arrays such as test_logits and test_labels, if there are any, and name those that have no place.

    `node_ids` are those of the dataset, if there is one.
    """
    found: dict[str, dict[str, str]] = {}
    for name in arrays:
        words = aliases.key(name).split("_")
        for word, rest in ((words[0], words[1:]), (words[-1], words[:-1])):
            if rest and (split := split_named(word)):
                found.setdefault(split, {})["_".join(rest)] = name
                break
    parts = {
        split: found[split] for split in SPLITS if found.get(split, {}).keys() & set(aliases.SCORES_OF_A_SPLIT.split())
    }
    common = [role for role in next(iter(parts.values()), ()) if all(role in part for part in parts.values())]
    scores = next((role for role in aliases.SCORES_OF_A_SPLIT.split() if role in common), None)
    if scores is None or any(aliases.key(name) == scores for name in arrays):
        return arrays, []
    sizes = [len(arrays[part[scores]]) for part in parts.values()]
    joined, used = {}, set()
    for role in common:
        pieces = [arrays[part[role]] for part in parts.values()]
        alike = len({(piece.shape[1:], piece.dtype.kind == "T") for piece in pieces}) == 1
        if alike and [len(piece) for piece in pieces] == sizes and role not in ("mask", "split"):
            joined[role] = np.concatenate(pieces)
            used |= {part[role] for part in parts.values()}
        elif aliases.LABELS.matches(role) or role == scores:
            involved = {name: arrays[name].shape for part in parts.values() for name in (part[scores], part[role])}
            shapes = some(f"{name} {shape}" for name, shape in involved.items())
            raise MismatchError(f"The splits' arrays do not fit together: {shapes}.", "Save both for the same nodes.")
    if not any(aliases.LABELS.matches(role) or aliases.IDS.matches(role) or role == "index" for role in joined):
        return arrays, []
    unsplit = without(arrays, *(name for roles in found.values() for name in roles.values()))
    of_the_graph = _labels_by_id(unsplit, joined, node_ids, n_splits=len(parts))
    joined, used = {**joined, **of_the_graph, "split": _split_column(parts, sizes)}, used | of_the_graph.keys()
    joined |= {name: values for name, values in arrays.items() if aliases.CLASS_NAMES.matches(name)}
    return joined, [name for name in arrays if name not in used and joined.get(name) is not arrays[name]]


def _labels_by_id(arrays: Table, joined: Table, node_ids: np.ndarray | None, n_splits: int) -> Table:
    """Look up labels that were saved once, for every node of the graph, unless the splits have their own."""
    roles = [role for role in joined if aliases.IDS.matches(role) or role == "index"]
    if len(roles) != 1 or any(map(aliases.LABELS.matches, joined)) or any(map(aliases.IDS.matches, arrays)):
        return {}
    rows, found = as_column(joined[roles[0]]), {}
    if node_ids is not None and rows.ndim == 1 and not aliases.words_in(roles[0]) & aliases.INDEX_WORDS:
        rows = positions(rows, node_ids)
    for name in filter(aliases.LABELS.matches, arrays):
        if n_splits == 1 and len(arrays[name]) == len(rows):
            found[name] = arrays[name]
        elif rows.dtype.kind in "iu" and rows.size and 0 <= rows.min() <= rows.max() < len(arrays[name]):
            found[name] = arrays[name][rows]
    return found


def _split_column(splits: Iterable[str | None], sizes: list[int]) -> np.ndarray:
    return np.repeat(np.array(list(splits), dtype=np.dtypes.StringDType()), sizes)
