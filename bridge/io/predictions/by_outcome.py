"""Join the scores of true pairs and of negatives, saved apart as OGB and DGL keep them, into one table."""

import numpy as np

from bridge.core import SPLITS, InputError, some
from bridge.core.validation import as_column
from bridge.io import aliases
from bridge.io.predictions.score_columns import score_name
from bridge.io.splits import split_named

_OUTCOMES = {"pos": 1, "positive": 1, "neg": 0, "negative": 0}
_Found = dict[tuple[str | None, str], dict[int, str]]  # by split and by the rest of the name, each outcome's array


def joined_by_outcome(
    arrays: dict[str, np.ndarray], *, is_sure: bool = False
) -> tuple[dict[str, np.ndarray], list[str]] | None:
    """Return the table and the names of its arrays, or None unless the file has such scores and no labels.

    (n, k) negatives beside (n,) true pairs are each pair's own rivals. `is_sure` says that the rows are pairs.

    >>> table, _ = joined_by_outcome({"y_pred_pos": np.array([0.5]), "y_pred_neg": np.array([[0.25, 2.0]])})
    >>> {name: values.tolist() for name, values in table.items()}
    {'score': [0.5, 0.25, 2.0], 'label': [1, 0, 0], 'rank_group': [0, 0, 0]}
    """
    found, label_words = _outcome_arrays(arrays), " ".join(aliases.LABELS).split()
    if not found or any(aliases.key(name) in label_words for name in arrays):
        return None
    used = [name for pair in found.values() for name in pair.values()]
    splits, words = {split for split, _ in found}, {word for _, word in found}
    if len(words) > 1 or (None in splits and len(splits) > 1):
        raise InputError(
            f"{some(used)} are several sets of scores for true pairs and negatives.", "Keep one for each split."
        )
    if not is_sure and all(arrays[pair[0]].shape == arrays[pair[1]].shape for pair in found.values()):
        raise InputError(
            f"{some(used)} could score true pairs and negatives, or two classes of the same nodes.",
            "For the first, choose the level edge. For the second, choose the dataset or add labels.",
            options=["--level edge"],
        )
    (word,) = words
    column = {"logits": "logit", "probabilities": "prob", "log-probabilities": "log_prob"}.get(
        score_name(word)[0], "score"
    )
    tables = {split: _table(arrays, found[split, word], column) for split in (*SPLITS, None) if split in splits}
    if len({tuple(table) for table in tables.values()}) > 1:
        raise InputError("Only some splits give each true pair its own negatives.", "Save all of them in the same way.")
    pieces = list(tables.values())
    joined = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    if None not in splits:
        sizes = [len(piece["label"]) for piece in pieces]
        joined["split"] = np.repeat(np.array(list(tables), dtype=np.dtypes.StringDType()), sizes)
    return joined, used


def _outcome_arrays(arrays: dict[str, np.ndarray]) -> _Found:
    found: _Found = {}
    for name in arrays:
        words = aliases.key(name).split("_")
        outcomes = [_OUTCOMES[word] for word in words if word in _OUTCOMES]
        rest = "_".join(word for word in words if word not in _OUTCOMES and not split_named(word))
        called, suffix = score_name(rest)
        if len(outcomes) == 1 and called and not suffix:
            found.setdefault((next(filter(None, map(split_named, words)), None), rest), {})[outcomes[0]] = name
    return {key: pair for key, pair in found.items() if len(pair) == 2}


def _table(arrays: dict[str, np.ndarray], pair: dict[int, str], column: str) -> dict[str, np.ndarray]:
    true, false = as_column(arrays[pair[1]]), as_column(arrays[pair[0]])
    has_groups = false.ndim == 2 and len(false) == len(true)
    if true.ndim != 1 or not (false.ndim == 1 or has_groups) or "T" in (true.dtype.kind, false.dtype.kind):
        raise InputError(
            f"{pair[1]!r} and {pair[0]!r} have the shapes {true.shape} and {false.shape}.",
            "Save numbers: (n,) for the true pairs, and for the negatives (m,), or (n, k) where each true pair has "
            "its own.",
        )
    table = {column: np.r_[true, false.ravel()], "label": np.repeat([1, 0], [true.size, false.size])}
    own = np.arange(len(true))
    return table | ({"rank_group": np.r_[own, own.repeat(false.shape[1])]} if has_groups else {})
