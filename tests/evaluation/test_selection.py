import numpy as np
import pytest
from scipy.special import softmax

from bridge.evaluation.results import Results
from bridge.evaluation.selection import resolve
from tests.runs import make_run

RUN = make_run(n_classes=2, signal=1.0)
ROWS = RUN.splits["val"]
LABELS, LOGITS = RUN.labels[ROWS], RUN.scores.values[ROWS].astype(float)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("all", LABELS >= 0),
        ("cell:1:0", (LABELS == 1) & (LOGITS.argmax(axis=1) == 0)),
        ("slice:1:class", LABELS == 1),
        ("bin:6:2.0", np.floor(10 * softmax(LOGITS / 2, axis=1).max(axis=1)) == 6),
    ],
)
def test_a_selection_holds_the_rows_that_it_names(text, expected):
    assert resolve(Results(RUN), "val", text).rows.tolist() == ROWS[expected].tolist() != []


@pytest.mark.parametrize(
    "text", ["", "cell", "cell:2:0", "cell:-1:0", "cell:0:0:7", "slice:9:class", "slice:0:age", "bin:1:0", "lasso:x:1"]
)
def test_an_edited_address_selects_nothing(text):
    assert resolve(Results(RUN), "val", text) is None
