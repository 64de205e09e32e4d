"""The pages, on runs and datasets that are not node classification."""

import io
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from bridge.datasets.loading import open_dataset
from bridge.evaluation.trained import train_with_config
from bridge.training.config import TrainConfig
from bridge.workspace.runs import save_run
from tests.browser.driving import ROOT
from tests.evaluation.test_every_task import headline, noisier
from tests.runs import TASKS

pytestmark = pytest.mark.slow

KARATE = nx.to_pandas_edgelist(nx.karate_club_graph())[["source", "target"]].to_csv(index=False).encode()


def opened(name, **query):
    page = AppTest.from_file(str(ROOT / f"pages/{name}.py"), default_timeout=120)
    page.query_params.update(query)
    return checked(page.run())


def checked(page):
    assert not page.exception
    assert not page.error
    return page


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def metrics(page):
    return {metric.label: metric.value for metric in checked(page).metric}


def words(page):
    return " ".join(text.value for kind in (page.main.markdown, page.main.caption, page.main.info) for text in kind)


@pytest.mark.parametrize("task", ["three targets", "multilabel", "grouped links", "numbered links", "graph targets"])
def test_every_tab_of_a_saved_run_and_its_comparison_are_drawn(task):
    run = TASKS[task](columns={"year": np.arange(300) % 3})
    page = opened("runs", run=save_run(run, "good"), node=run.id_texts()[run.splits["test"][0]])
    assert float(page.metric[0].value) == pytest.approx(headline(run), abs=5e-4)
    for tab in [tab.label for tab in page.tabs][1:]:
        page.session_state["tab"] = tab
        said = words(checked(page.run()))
        assert run.task.level == "node" or not re.search(r"(?<!share a )\bnodes?\b", said, re.I)
    save_run(noisier(run), "bad")
    assert "unlikely to be chance" in words(opened("compare"))


def test_the_score_page_asks_for_an_unclear_task():
    table = pd.DataFrame({"y": [1, 2, 5, 4], "pred": [1.5, 2.0, 4.0, 4.5]}).to_csv(index=False).encode()
    page = labelled(opened("score").file_uploader, "Predictions").upload("ratings.csv", table).run()
    assert "choose the task regression" in page.error[0].value
    assert metrics(labelled(page.selectbox, "Task").select("regression").run())["MAE"] == "0.5000"


@pytest.mark.parametrize(
    ("name", "task"), [("demo-trade", "link"), ("demo-trade", "pagerank"), ("demo-shapes", "graph")]
)
def test_a_checkpoint_trained_here_opens_on_the_evaluate_page(name, task, monkeypatch):
    monkeypatch.setattr("streamlit.page_link", lambda *_, **__: None)  # a page that runs alone has none to link to
    trained = train_with_config(open_dataset(name), TrainConfig(task=task, width=8, epochs=2, split_index=3))
    page = opened("evaluate", dataset=name)
    labelled(page.file_uploader, "Upload a checkpoint").upload("model.pt", trained.checkpoint).run()
    assert float(checked(page).metric[0].value) == pytest.approx(headline(trained.run), rel=2e-3)


def test_the_dataset_page_describes_a_set_of_graphs(shared):
    expected = {"Graphs": "188", "Nodes": "3,371", "Distinct edges": "3,721", "Features": "7", "Classes": "2"}
    assert metrics(opened("dataset", dataset="mutag")) == expected


def test_the_dataset_page_describes_a_graph_with_no_classes():
    numbers = io.BytesIO()
    np.savez(numbers, edges=[[0, 1], [1, 2], [2, 3]], y=[0.5, 1.5, np.nan, 2])
    for file, expected in (
        (("edges.csv", KARATE), {"Nodes": "34", "Distinct edges": "78", "Features": "0"}),
        (
            ("graph.npz", numbers.getvalue()),
            {"Nodes": "4", "Distinct edges": "3", "Features": "0", "Numeric targets": "1"},
        ),
    ):
        page = opened("dataset", dataset="Your own graph")
        assert metrics(labelled(page.file_uploader, "Graph").upload(*file).run()) == expected


def test_rows_with_no_label_are_listed_with_their_predictions():
    table = b"id,label,score\na,1,0.9\nb,0,0.2\nc,,0.7\nd,,0.1\n"
    page = labelled(opened("score", tab="Rows").file_uploader, "Predictions").upload("claims.csv", table).run()
    listed = labelled(page.selectbox, "Show").select("unlabelled").run().dataframe[0].value
    assert dict(zip(listed["id"], listed["predicted"], strict=True)) == {"c": "1", "d": "0"}
