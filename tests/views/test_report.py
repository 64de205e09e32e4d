import html
import re

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import accuracy_score, roc_auc_score
from torch_geometric.data import Data

from bridge.core import Diagnostic, Option, Question
from bridge.datasets import load_dataset
from bridge.evaluation.results import Results
from bridge.metrics.by_split import metrics_by_split
from bridge.report import report
from bridge.views.figures.of_run import run_curves, run_matrix
from bridge.views.report import report_html
from tests.runs import make_regression, make_run, make_unsettled
from tests.views.reading import visible_text


@pytest.mark.parametrize(
    "make", [lambda: make_run(200_000, 2), lambda: make_run(4000, 1000), lambda: make_regression(100_000, 4)]
)
@pytest.mark.slow
def test_the_report_stays_under_8_mb(make):
    assert len(report_html(Results(make())).encode()) < 8e6


def test_a_notebook_shows_the_same_report_inline():
    run = make_run()
    made = report(run.scores.values, run.labels, test=run.splits["test"])
    assert html.unescape(re.fullmatch(r'<iframe .* srcdoc="([^"]*)"></iframe>', made._repr_html_())[1]) == made.html
    expected = accuracy_score(run.labels[run.splits["test"]], run.scores.values[run.splits["test"]].argmax(axis=1))
    assert f"Test accuracy<b>{expected:.3f}</b>" in made.html


def test_of_forty_classes_the_weakest_stand_out_and_each_has_its_auc_in_the_legend():
    run = make_run(4000, 40, kind="probabilities")
    test = metrics_by_split(run)["test"]
    areas = roc_auc_score(test.labels, test.scores.values, multi_class="ovr", average=None)
    macro, *lines = sorted(run_curves(run, "test", "roc").data, key=lambda line: line.legendrank)
    assert macro.name == f"{areas.mean():.3f}  macro, 40 classes"
    assert [line.name for line in lines] == [f"{areas[c]:.3f}  class {c}" for c in np.argsort(areas)]
    assert [line.opacity == 1 for line in lines] == [True] * 6 + [False] * 34


def test_the_drawn_matrix_has_true_classes_in_rows_and_each_cell_names_itself():
    run = make_run(signal=0.5)
    test, (heatmap, cells) = metrics_by_split(run)["test"], run_matrix(run, "test").data
    for x, base, (true, predicted) in zip(cells.x, cells.base, cells.customdata, strict=True):
        assert (x, base + 0.5) == (predicted, true)
        assert heatmap.z[true, predicted] == np.sum((test.labels == true) & (test.scores.values.argmax(1) == predicted))


def test_the_reader_of_a_spreadsheets_report_meets_no_node_and_no_flag(tmp_path):
    run = make_run(n_classes=2)
    probability = np.exp(run.scores.log_probabilities[:, 1])
    table = pd.DataFrame({"customer_id": run.ids, "label": run.labels, "probability": probability})
    table = table.assign(predicted=(probability > 0.3).astype(int), region=run.ids % 3)
    table.to_csv(path := tmp_path / "churn.csv", index=False)
    said = visible_text(report(path).html)
    assert "own predicted classes differ" in said  # on the command line, this warning ends with --scores
    assert not re.search(r"(?i)\bnodes?\b|--\w|on the page|graph", said)


def test_a_warning_is_shown_with_its_hint_and_without_its_flags():
    warning = Diagnostic("reading", "Two columns disagree.", "Choose the one to score.", ("--scores",))
    said = visible_text(report_html(Results(make_unsettled().with_warnings([warning]))))
    assert "Two columns disagree. Choose the one to score." in said
    assert "--scores" not in said


@pytest.mark.slow
@pytest.mark.parametrize("make", [make_run, make_unsettled])
def test_a_users_text_is_never_markup_or_a_template(make):
    text = "</script></title><bdo>{{ 6 * 7 }}&amp;"
    run = make(name=text, class_names=(text, "b", "c"), columns={text: np.array([text, "b"] * 150)})
    run = run.with_origin(dataset=text, notes=(text,), warnings=(Diagnostic("reading", text),))
    if run.is_unsettled:
        run = run.with_origin(questions=(Question("activation", text, text, (Option("relu", text, text),)),))
    page = report_html(Results(run))
    assert "<bdo" not in page
    assert visible_text(page).count(text) >= 8


@pytest.mark.slow
def test_a_file_is_reported_on_a_graph_and_a_split_that_are_in_memory(tmp_path):
    run = make_run()
    np.save(path := tmp_path / "logits.npy", run.scores.values)
    masks = {f"{name}_masks": [run.ids % 3 == (i + j) % 3 for j in range(2)] for i, name in enumerate(run.splits)}
    np.savez(tmp_path / "graph.npz", y=run.labels, edge_index=run.edges, **masks)
    data, right = (
        Data(y=torch.tensor(run.labels), edge_index=torch.tensor(run.edges)),
        run.scores.values.argmax(axis=1) == run.labels,
    )
    for arguments, test in (
        ({"dataset": load_dataset(tmp_path / "graph.npz", 1)}, run.ids % 3 == 0),
        ({"dataset": data, "test": torch.arange(70)}, run.ids < 70),
    ):
        saved = report(path, **arguments).save(tmp_path / "report.html")
        assert f"Test accuracy<b>{right[test].mean():.3f}</b>" in saved.read_text()
