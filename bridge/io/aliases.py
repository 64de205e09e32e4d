"""The usual names of columns and arrays, in any case and with any separators."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from bridge.core import InputError, some

NONE = "none"  # in place of a column's name: do not use any
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+(e[+-]?[0-9]+)?|nan|-?inf", re.IGNORECASE)
_NUMBER_LIKE = re.compile(r"[-+($€£]*\d[\d.,'\s]*[-)$€£]*")  # with separators of thousands, or as accountants write

# Each is a list of tiers. A name in an earlier tier wins; two names in one tier are ambiguous.
IDS = (
    "node_id node_ids nodeid node nodes node_index node_idx node_indices nid nids n_id vertex vertex_id node_name",
    "id ids idx indices",
)
LABELS = (
    "y_true ytrue true_label true_labels true_class true_y ground_truth groundtruth gt truth true actual actual_label "
    "actual_class gold gold_label label_true",
    "label labels y node_label node_labels label_id",
    "target targets y_test",
    "class classes category class_id class_label outcome",
)
HARD_PREDICTIONS = (
    "pred_label pred_labels predicted_label predicted_labels pred_class predicted_class label_pred",
    "prediction predictions pred preds predicted y_pred ypred y_hat yhat argmax",
)
SPLIT_COLUMN = ("split splits split_name data_split", "set subset partition part phase stage mask")
CLASS_NAMES = ("class_names label_names target_names classnames",)
EDGES = ("edge_index edges edge_list edgelist links",)
EDGE_WEIGHTS = ("edge_weight edge_weights", "weight weights w", "edge_attr")
EMBEDDINGS = ("embeddings embedding emb embs hidden",)
FEATURES = ("node_features node_feat node_feats features feature feat feats x attributes node_attr",)


def key(name: str) -> str:
    """Spell a name one way.

    >>> key(" Node ID"), key("nodeId"), key("P(class 1)")
    ('node_id', 'node_id', 'p_class_1')
    """
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()).strip("_")


def named(names: Iterable[str], tiers: Sequence[str], what: str, flag: str = "") -> str | None:
    """Find the one name that is a usual spelling. In a nested name such as `data.y`, the last part is enough."""
    spellings = {name: {key(name), key(name.rpartition(".")[2])} for name in names}
    for tier in tiers:
        found = [name for name, keys in spellings.items() if keys & set(tier.split())]
        if len(found) > 1:
            hint = f"Choose one ({flag}, or Columns on the page)." if flag else "Keep only one of them."
            raise InputError(f"Each of {some(map(repr, found))} could be the {what}.", hint)
        if found:
            return found[0]
    return None


def chosen(names: Iterable[str], wanted: str) -> str:
    """Find the column that the user named."""
    names = list(names)
    found = [name for name in names if name == wanted] or [name for name in names if key(name) == key(wanted)]
    if len(found) != 1:
        raise InputError(f"There is no column named {wanted!r}. The file has {some(names, 20)}.")
    return found[0]


def is_number(word: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(word))


def stray_text(values: np.ndarray) -> str | None:
    """Return the cell that keeps a column of numbers from being read as one.

    >>> stray_text(np.array(["0.5", "#DIV/0!", "2"], dtype=np.dtypes.StringDType()))
    '#DIV/0!'
    """
    if values.dtype.kind != "T" or values.ndim != 1:
        return None
    cells = [cell for cell in values.tolist() if cell]
    words = [cell for cell in cells if not _PLAIN_NUMBER.fullmatch(cell)]
    words = words or [cell for cell in cells if "," in cell]  # 1,234 could be thousands or a fraction
    alike = sum(bool(_NUMBER_LIKE.fullmatch(word)) for word in words)
    return words[0][:40] if words and len(words) - alike < len(cells) / 2 else None


def as_text(value: object) -> str:
    """Spell a cell as a name, so that 3, 3.0 and "3" match.

    >>> as_text(3.0), as_text(float("nan")), as_text(" a ")
    ('3', '', 'a')
    """
    if isinstance(value, float):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    return str(value).strip()
