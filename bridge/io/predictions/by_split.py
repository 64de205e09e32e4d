"""Join arrays that were saved split by split, such as test_logits and test_labels, into one table."""

import numpy as np

from bridge.core import SPLITS, InputError, some
from bridge.io import aliases
from bridge.io.splits import split_named

_SCORES = "logits logit log_probs probs prob probabilities scores out output outputs pred preds predictions y_pred"
_LABELS = set(" ".join(aliases.LABELS).split())
_IDS = {*" ".join(aliases.IDS).split(), "index"}


def joined_by_split(arrays: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], list[str]]:
    """Return the table and the names of the arrays that have no place in it; or else the arrays as they are."""
    found: dict[str, dict[str, str]] = {}
    for name in arrays:
        words = aliases.key(name).split("_")
        for word, rest in ((words[0], words[1:]), (words[-1], words[:-1])):
            if rest and (split := split_named(word)):
                found.setdefault(split, {})["_".join(rest)] = name
                break
    parts = {split: found[split] for split in SPLITS if found.get(split, {}).keys() & set(_SCORES.split())}
    shared = [role for role in next(iter(parts.values()), ()) if all(role in part for part in parts.values())]
    scores = next((role for role in _SCORES.split() if role in shared), None)
    if scores is None or any(aliases.key(name) == scores for name in arrays):
        return arrays, []
    sizes = [len(arrays[part[scores]]) for part in parts.values()]
    joined, used = {}, set()
    for role in shared:
        pieces = [arrays[part[role]] for part in parts.values()]
        alike = len({(piece.shape[1:], piece.dtype.kind == "T") for piece in pieces}) == 1
        if alike and [len(piece) for piece in pieces] == sizes and role not in ("mask", "split"):
            joined[role] = np.concatenate(pieces)
            used |= {part[role] for part in parts.values()}
        elif role in _LABELS or role == scores:
            involved = {part[one]: arrays[part[one]].shape for part in parts.values() for one in (scores, role)}
            shapes = some(f"{name} {shape}" for name, shape in involved.items())
            raise InputError(f"The splits' arrays do not fit together: {shapes}.", "Save both for the same nodes.")
    if not joined.keys() & (_LABELS | _IDS):
        return arrays, []
    joined["split"] = np.repeat(np.array(list(parts), dtype=np.dtypes.StringDType()), sizes)
    joined |= {name: values for name, values in arrays.items() if aliases.key(name) in aliases.CLASS_NAMES[0].split()}
    return joined, [name for name in arrays if name not in used and joined.get(name) is not arrays[name]]
