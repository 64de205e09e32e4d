"""What a page shows and offers depends on its present inputs, and not on the way to them."""

import io
import json
import random
from dataclasses import dataclass, field
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

from bridge.datasets.loading import read_dataset
from bridge.datasets.splits import choose_split
from bridge.evaluation.trained import train_with_config
from bridge.io.source import Source
from bridge.training.baseline import train_baseline
from bridge.training.config import TrainConfig
from bridge.workspace.runs import list_runs, load_run
from tests.graphs import communities
from tests.ui.visiting import Visitor

pytestmark = pytest.mark.slow

DATASET = communities(n_classes=2, size=40)
LABELS = np.where(np.arange(80) % 7 == 0, 1 - DATASET.labels, DATASET.labels)  # so that no model is right everywhere
OWN, NO_DATASET, OWN_SPLIT = "Your own graph", "None: the files hold labels", "Your own split"


def masks(seed):
    parts = np.random.default_rng(seed).permutation(80) % 4
    return {"train_mask": parts < 2, "val_mask": parts == 2, "test_mask": parts == 3}


def npz(**arrays):
    np.savez(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def graph_file(seeds=(0, 1), names=("no", "yes")):
    splits = {name: np.stack([masks(seed)[name] for seed in seeds], axis=1) for name in masks(0)}
    return npz(edge_index=DATASET.edges.index, x=DATASET.features, y=LABELS, class_names=names, **splits)


def table(seed):
    noise = np.random.default_rng(seed).uniform(size=(2, 80))
    columns = {"node_id": np.arange(80), "label": LABELS, "score": 0.3 * LABELS + 0.7 * noise[0], "rival": noise[1]}
    return pd.DataFrame(columns)


def csv(seed):
    return table(seed).to_csv(index=False).encode()


@cache
def checkpoint(index):
    dataset = read_dataset([Source("graph.npz", graph_file())])
    return train_baseline(dataset, choose_split(dataset, index), lambda _: None)


@cache
def files():
    """Each box's files share one name, so that only their content tells them apart."""
    bad = [b"PK\x03\x04 cut short", b""]
    return {
        "Graph": ("graph.npz", [graph_file(), graph_file((2, 3)), graph_file(names=("sick", "well")), *bad]),
        "Split file": ("split.npz", [npz(**masks(4)), npz(**masks(5)), *bad]),
        "Upload a checkpoint": ("model.pt", [checkpoint(0), checkpoint(1), *bad]),
        "Predictions": ("scores.csv", [csv(0), csv(1), b"label,other\n0,a\n", b""]),
    }


@dataclass
class Inputs:
    """What the visitor has given, kept apart from the page. A threshold and a column are kept by their file."""

    page: str
    boxes: dict = field(default_factory=dict)
    against: str = NO_DATASET
    thresholds: dict = field(default_factory=dict)
    columns: dict = field(default_factory=dict)
    class_names: dict = field(default_factory=dict)

    @property
    def file(self):
        return self.boxes.get("Predictions" if self.page == "score" else "Upload a checkpoint")

    @property
    def scores(self):
        return self.page, self.file, tuple(self.columns.get(self.file, ()) if self.page == "score" else ())

    def slot(self, label):
        return (label, self.page == "score") if label == "Split file" else label


def put(visitor, label, index):
    name, contents = files()[label]
    visitor.upload(label, name, contents[index])


def set_threshold(visitor, threshold):
    if is_offered := visitor.open_tab("How sure").find("number_input", "Threshold"):
        visitor.set("number_input", "Threshold", threshold)
    visitor.open_tab("Overview")
    return bool(is_offered)


def take_a_step(visitor, inputs, generator):
    action = generator.choice(["upload"] * 5 + ["threshold"] * 3 + ["split"] * 2 + ["remove", "page", "box", "box"])
    label = generator.choice([label for label in files() if visitor.find("file_uploader", label)])
    if action == "upload":
        n_files = len(files()[label][1])
        inputs.boxes[inputs.slot(label)] = index = generator.choices(range(n_files), [4] * (n_files - 2) + [1, 1])[0]
        put(visitor, label, index)
    elif action == "remove" and inputs.boxes.pop(inputs.slot(label), None) is not None:
        if visitor.find("file_uploader", label).value:
            visitor.set("file_uploader", label, None)
        else:
            visitor.click("Remove " + files()[label][0].partition(".")[0])
    elif action == "split":
        visitor.set("selectbox", "Split", generator.choice(split_control(visitor).options))
    elif action == "threshold" and set_threshold(visitor, threshold := generator.choice([0.2, 0.35, 0.7])):
        inputs.thresholds[inputs.scores] = threshold
    elif action == "page":
        inputs.page = generator.choice(["evaluate", "score", "dataset"])
        visitor.go(inputs.page)
    elif action == "box" and inputs.page == "score":
        change_a_box(visitor, inputs, generator)


def change_a_box(visitor, inputs, generator):
    box = generator.choice(["dataset", "column", "names"] if inputs.file in (0, 1) else ["dataset"])
    if box == "dataset":
        inputs.against = OWN if inputs.against == NO_DATASET else NO_DATASET
        visitor.set("selectbox", "Dataset", inputs.against)
    elif box == "column":
        inputs.columns[inputs.file] = generator.choice([[], ["rival"]])
        visitor.set("multiselect", "Scores", inputs.columns[inputs.file])
    else:
        inputs.class_names[inputs.file] = generator.choice(["", "no, yes"])
        visitor.set("text_input", "Class names", inputs.class_names[inputs.file])


def split_control(visitor):
    return visitor.find("selectbox", "Split")


def fresh_page(inputs, split):
    visitor = Visitor(inputs.page)
    if inputs.page == "score":
        visitor.set("selectbox", "Dataset", inputs.against)
    for label in files():
        if visitor.find("file_uploader", label) and inputs.slot(label) in inputs.boxes:
            put(visitor, label, inputs.boxes[inputs.slot(label)])
    visitor.set("selectbox", "Split", split)
    if inputs.page == "score" and inputs.file in (0, 1):
        visitor.find("multiselect", "Scores").set_value(inputs.columns.get(inputs.file, []))
        visitor.set("text_input", "Class names", inputs.class_names.get(inputs.file, ""))
    if inputs.scores in inputs.thresholds:
        set_threshold(visitor, inputs.thresholds[inputs.scores])
    return visitor


@pytest.mark.parametrize(
    ("page", "seed"), [("evaluate", 0), ("score", 1), ("score", 10), ("score", 14), ("dataset", 2)]
)
def test_after_any_uploads_and_clicks_a_page_equals_a_fresh_one_with_the_same_inputs(page, seed):
    generator, visitor = random.Random(seed), Visitor(page)
    start = {"evaluate": ["Graph", "Upload a checkpoint"], "score": ["Predictions"], "dataset": ["Graph"]}[page]
    inputs = Inputs(page, dict.fromkeys(start, 0))
    for label in start:
        put(visitor, label, 0)
    if page != "dataset" and set_threshold(visitor, 0.35):  # so that every walk has a choice that could leak
        inputs.thresholds[inputs.scores] = 0.35
    for _ in range(3):
        for _ in range(5):
            take_a_step(visitor, inputs, generator)
        assert visitor.everything() == fresh_page(inputs, split_control(visitor).value).everything(), inputs


def accuracy(seed, rows=slice(None), column="score", threshold=0.5):
    return pytest.approx(accuracy_score(LABELS[rows], table(seed)[column][rows] > threshold), abs=5e-4)


@pytest.mark.parametrize(
    ("page", "names"), [("evaluate", ("no", "yes")), ("score", ("no", "yes")), ("score", ("well", "sick"))]
)
def test_a_graph_with_other_masks_or_names_replaces_the_first_in_the_page_the_report_and_the_saved_run(page, names):
    visitor = Visitor(page, against=OWN).upload("Graph", "graph.npz", graph_file(seeds=[0]))
    put(visitor, "Predictions" if page == "score" else "Upload a checkpoint", 0)
    visitor.set("selectbox", "Split", "Split 0")
    seed = 2 if names == ("no", "yes") else 0  # one change at a time
    visitor.upload("Graph", "graph.npz", graph_file([seed], names)).save()
    saved, test = load_run(list_runs().runs[0].id), masks(seed)["test_mask"]
    assert (saved.splits["test"].tolist(), saved.class_names) == (np.flatnonzero(test).tolist(), names)
    expected = accuracy_score(LABELS[test], saved.scores.predicted[test])
    assert visitor.number("Test accuracy") == pytest.approx(expected, abs=5e-4)
    report = visitor.downloads["report.html"]()
    assert f"{expected:.3f}" in report.partition('class="figure"')[2][:200]
    assert f"<td>{names[1]}</td>" in report


def test_the_dataset_page_counts_the_latest_masks_under_the_latest_names():
    visitor = Visitor("dataset").upload("Graph", "graph.npz", graph_file())
    for seed, names in ((2, ["no", "yes"]), (2, ["sick", "well"])):
        visitor.upload("Graph", "graph.npz", graph_file([seed, 1], names))
        balance = pd.read_csv(io.BytesIO(visitor.downloads["class-balance.csv"]()))
        assert balance["class"].tolist() == names
        assert balance["test"].tolist() == np.bincount(LABELS[masks(seed)["test_mask"]]).tolist()


def test_two_versions_of_a_graph_in_the_box_show_neither():
    versions = [("graph.npz", graph_file(seeds), "application/octet-stream") for seeds in ([0], [2])]
    visitor = Visitor("dataset").set("file_uploader", "Graph", versions[:1])
    assert visitor.number("Nodes") == 80
    assert visitor.set("file_uploader", "Graph", versions).says("holds 2 files named graph.npz")
    assert not visitor.app.metric


def test_a_failed_upload_shows_and_offers_no_result():
    visitor = Visitor("score").upload("Predictions", "scores.csv", csv(0))
    assert visitor.number("Accuracy") == accuracy(0)
    visitor.upload("Predictions", "scores.csv", b"label,other\n0,a\n")
    assert visitor.app.error
    assert not visitor.app.metric
    assert "results.json" not in visitor.downloads


def test_a_threshold_and_a_column_stay_with_their_file_whatever_else_changes():
    visitor = Visitor("score").upload("Predictions", "scores.csv", csv(0)).set("multiselect", "Scores", ["rival"])
    set_threshold(visitor, 0.2)
    visitor.set("text_input", "Class names", "no, yes").go("dataset").go("score")
    assert visitor.number("Accuracy") == accuracy(0, column="rival", threshold=0.2)
    assert json.loads(visitor.downloads["results.json"]())["threshold"] == 0.2
    assert visitor.upload("Predictions", "scores.csv", csv(1)).number("Accuracy") == accuracy(1)
    visitor.upload("Predictions", "scores.csv", csv(0))
    assert visitor.number("Accuracy") == accuracy(0, column="rival", threshold=0.2)


def test_a_threshold_that_a_reload_leaves_in_the_address_cuts_no_other_file():
    visitor = Visitor("score").upload("Predictions", "scores.csv", csv(0))
    set_threshold(visitor, 0.2)
    for seed, threshold in ((1, 0.5), (0, 0.2)):
        reloaded = Visitor("score", **visitor.app.query_params).upload("Predictions", "scores.csv", csv(seed))
        assert reloaded.number("Accuracy") == accuracy(seed, threshold=threshold)


def test_a_split_file_may_come_before_its_graph_and_counts_until_another_split_is_picked():
    visitor = Visitor("score", against=OWN).upload("Predictions", "scores.csv", csv(0))
    visitor.upload("Split file", "split.npz", npz(**masks(4))).upload("Graph", "graph.npz", graph_file())
    assert visitor.number("Test accuracy") == accuracy(0, masks(4)["test_mask"])
    assert visitor.set("selectbox", "Split", "Split 0").number("Test accuracy") == accuracy(0, masks(0)["test_mask"])
    visitor.upload("Graph", "graph.npz", graph_file((2, 3)))
    assert visitor.number("Test accuracy") == accuracy(0, masks(2)["test_mask"])
    assert visitor.set("selectbox", "Split", OWN_SPLIT).number("Test accuracy") == accuracy(0, masks(4)["test_mask"])


def test_your_own_split_with_no_file_asks_for_one_and_counts_on_no_other():
    visitor = Visitor("score").upload("Predictions", "scores.csv", csv(0)).set("selectbox", "Split", OWN_SPLIT)
    assert visitor.says("Upload the split file")
    assert not visitor.app.metric


def test_an_answer_about_the_split_settles_no_other_file_or_graph():
    visitor = Visitor("score", against=OWN).upload("Graph", "graph.npz", graph_file(seeds=[0]))
    assert visitor.upload("Predictions", "gcn_split3.csv", csv(0)).says("Which split")
    assert visitor.click("The split of").number("Test accuracy") == accuracy(0, masks(0)["test_mask"])
    assert visitor.upload("Predictions", "gcn_split3.csv", csv(1)).says("Which split")
    assert visitor.click("The split of").upload("Graph", "graph.npz", graph_file(seeds=[1])).says("Which split")
    assert not visitor.app.metric


def test_a_graph_with_no_splits_can_be_said_to_be_new_to_one_checkpoint():
    other = npz(edge_index=DATASET.edges.index[:, 20:], x=DATASET.features * 5 + 7, y=LABELS)
    visitor = Visitor().upload("Graph", "other.npz", other).upload("Upload a checkpoint", "model.pt", checkpoint(0))
    assert visitor.says("say so by choosing its split (Split in the sidebar)")
    visitor.set("selectbox", "Split", "Split 0")
    assert json.loads(visitor.downloads["results.json"]())["splits"]["all"]["n"] == 80
    assert visitor.upload("Upload a checkpoint", "model.pt", checkpoint(1)).says("say so by choosing its split")


def test_the_answer_that_all_edges_are_new_settles_a_link_predictor_on_a_graph_with_no_splits():
    old, new = (npz(edges=np.array(nx.powerlaw_cluster_graph(n, 3, 0.5, seed=0).edges)) for n in (60, 70))
    config = TrainConfig(task="link", features=("degree",), width=8, epochs=2)
    model = train_with_config(read_dataset([Source("old.npz", old)]), config).checkpoint
    visitor = Visitor().upload("Graph", "new.npz", new).upload("Upload a checkpoint", "model.pt", model)
    assert visitor.says("all new to the model?")
    assert json.loads(visitor.click("Yes").downloads["results.json"]())["trust"] == "verified"


def test_a_local_graph_that_is_written_again_is_read_again(tmp_path, monkeypatch):
    (path := tmp_path / "graph.npz").write_bytes(graph_file())
    monkeypatch.setenv("_BRIDGE_SERVE", json.dumps({"datasets": [str(path)]}))
    visitor = Visitor("dataset").set("selectbox", "Dataset", "graph.npz (local 1)")
    path.write_bytes(graph_file(names=("sick", "well")))
    assert b"sick" in visitor.run().downloads["class-balance.csv"]()


def test_scores_in_points_are_listed_before_a_threshold_is_chosen_and_cut_at_one_after():
    points = table(0).assign(score=table(0)["score"] * 1000).drop(columns="rival")
    visitor = Visitor("score").upload("Predictions", "points.csv", points.to_csv(index=False).encode())
    visitor.set("selectbox", "The scores are", "scores")
    assert visitor.open_tab("Where it fails").says("threshold")
    assert visitor.open_tab("Nodes").app.dataframe[0].value["score"].is_monotonic_decreasing
    set_threshold(visitor, 600.0)
    assert visitor.number("Accuracy") == accuracy(0, threshold=0.6)
