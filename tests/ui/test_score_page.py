"""The Score page's controls for how a file is read."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

from bridge import ui
from bridge.ui.wording import CONTROLS
from tests.ui.test_present_inputs import DATASET, LABELS, OWN, accuracy, checkpoint, csv, graph_file, masks, npz, table
from tests.ui.visiting import Visitor

pytestmark = pytest.mark.slow


def test_a_question_about_missing_labels_is_answered_in_the_control_that_it_names():
    scores = table(0)["score"]
    ticks = pd.DataFrame({"label": np.where(LABELS == 1, "yes", ""), "score": scores})
    visitor = Visitor("score").upload("Predictions", "ticks.csv", ticks.to_csv(index=False).encode())
    assert visitor.says("Missing labels under Columns in the sidebar")
    assert not visitor.app.metric
    assert visitor.set("text_input", "Missing labels", "none").number("Accuracy") == accuracy(0)


def test_a_label_that_is_named_as_missing_is_not_counted():
    scores, is_known = table(0)["score"], np.arange(80) >= 20
    coded = pd.DataFrame({"label": np.where(is_known, LABELS, 2), "score": scores})
    visitor = Visitor("score").upload("Predictions", "coded.csv", coded.to_csv(index=False).encode())
    expected = accuracy_score(LABELS[is_known], scores[is_known] > 0.5)
    assert visitor.set("text_input", "Missing labels", "2").number("Accuracy") == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("own_seeds", "has_graph", "counted_seed"),
    [((), True, 1), ((4,), True, 4), ((4, 5), True, 5), ((4, 5), False, 5)],
    ids=["of the dataset", "a single one of its own wins", "of its own", "of its own, with no dataset"],
)
def test_a_file_is_counted_on_the_split_that_its_name_gives(own_seeds, has_graph, counted_seed):
    own = {name: np.stack([masks(seed)[name] for seed in own_seeds], 1) for name in masks(0)} if own_seeds else {}
    visitor = Visitor("score", against=OWN).upload("Graph", "g.npz", graph_file()) if has_graph else Visitor("score")
    visitor.upload("Predictions", "gcn_split1.npz", npz(probs=table(0)["score"], labels=LABELS, **own))
    assert visitor.number("Test accuracy") == accuracy(0, masks(counted_seed)["test_mask"])


def test_the_choice_among_a_files_own_splits_outlasts_the_choice_of_a_dataset():
    own = {name: np.stack([masks(seed)[name] for seed in (4, 5, 6)], 1) for name in masks(0)}
    visitor = Visitor("score").upload("Predictions", "gcn.npz", npz(probs=table(0)["score"], labels=LABELS, **own))
    visitor.set("number_input", "Which one", 2).set("selectbox", "Dataset", OWN)
    visitor.upload("Graph", "g.npz", npz(edge_index=DATASET.edges.index, y=LABELS))
    assert visitor.number("Test accuracy") == accuracy(0, masks(6)["test_mask"])


def test_the_title_of_the_slices_names_their_metric_once_the_chosen_column_is_gone():
    visitor = Visitor("score", metric="roc_auc").upload("Predictions", "a.csv", csv(0))
    visitor.open_tab("Where it fails").set("selectbox", "Slice by", "rival")
    visitor.upload("Predictions", "b.csv", table(1).drop(columns="rival").to_csv(index=False).encode())
    assert "accuracy" in pd.read_csv(io.BytesIO(visitor.downloads["slices.csv"]()))
    assert any('"Accuracy by slice"' in str(block.proto) for block in visitor.app.main)


def test_errors_name_the_controls_as_the_pages_label_them():
    def labels(visitor):
        kinds = ("selectbox", "multiselect", "text_input", "number_input", "file_uploader", "expander", "tabs")
        return {element.label for kind in kinds for element in getattr(visitor.app, kind)}

    with pd.ExcelWriter(workbook := io.BytesIO()) as writer:
        for name in "ab":
            table(0).to_excel(writer, sheet_name=name, index=False)
    scoring = Visitor("score").upload("Predictions", "scores.xlsx", workbook.getvalue()).set("selectbox", "Sheet", "a")
    evaluating = Visitor().upload("Graph", "g.npz", graph_file()).upload("Upload a checkpoint", "m.pt", checkpoint(0))
    ways = [way.removesuffix(" in the sidebar") for way in CONTROLS.values() if way[0].isupper()]
    named = {label for way in ways for label in way.split(" under ")}
    in_closed_cards = named - labels(scoring.open_tab("How sure")) - labels(evaluating)
    assert in_closed_cards == {"Coverage", "For each class", "Accuracy needed", "Relation of the new edge", "Decimals"}
    pages = "".join(path.read_text() for path in Path(ui.__file__).parent.glob("*/*.py"))
    assert all(f'"{label}",' in pages for label in in_closed_cards)


def test_an_error_on_the_train_page_names_that_pages_control():
    visitor = Visitor("train").upload("Graph", "g.npz", graph_file()).set("selectbox", "Model", "gat")
    assert visitor.set("number_input", "Width", 7).says("(Width in the sidebar)")
