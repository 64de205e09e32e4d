"""After any sequence of uploads and clicks, the Compare page equals a fresh one that is given the last inputs."""

import io
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
from streamlit.testing.v1 import AppTest

from tests.browser.driving import ROOT

pytestmark = pytest.mark.slow

N = 90
LABELS = np.arange(N) % 3
MODES = ["Side by side", "Across splits", "Over epochs"]
OWN, NO_DATASET = "Your own graph", "None: the files hold labels"


def npz(**arrays):
    np.savez(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def graph(seeds, **more):
    parts = np.stack([np.random.default_rng(seed).permutation(N) % 3 for seed in seeds])
    masks = {f"{name}_masks": part == parts for part, name in enumerate(("train", "val", "test"))}
    return npz(y=LABELS, edge_index=np.stack([np.arange(N), (np.arange(N) + 3) % N]), **masks, **more)


def outputs(name, seed):
    logits = (1 + seed % 3 / 2) * np.eye(3)[LABELS] + np.random.default_rng(seed).normal(size=(N, 3))
    return f"{name}.npz", npz(logits=logits, labels=LABELS)


GRAPHS = [graph([0, 1]), graph([2, 3]), graph([0, 1], class_names=["x", "y", "z"]), graph([0]), b"broken", None]
GOOD = {
    "Side by side": [["a", "b"], ["a", "b", "c"], ["a", "b_split1", "c"]],
    "Across splits": [["a_split0", "a_split1"], ["a_split0", "a_split1", "b_split0", "b_split1"]],
    "Over epochs": [["a_epoch1", "a_epoch2"], ["a_epoch1", "a_epoch2", "a_epoch3"]],
}
BAD = [("short.npz", npz(logits=np.ones((5, 3)))), ("empty.npz", b"")]


@dataclass
class Inputs:
    mode: str = MODES[0]
    dataset: str = OWN
    graph: bytes | None = GRAPHS[0]
    files: list = field(default_factory=list)
    clicks: list = field(default_factory=list)  # answers and picks, which hold only for the inputs above


def labelled(widgets, label):
    return next((widget for widget in widgets if widget.label == label), None)


def set_files(page, label, files):
    labelled(page.file_uploader, label).set_value([(*file, "application/octet-stream") for file in files]).run()


def give_graph(page, inputs):
    page.selectbox(key="against").set_value(inputs.dataset).run()
    if inputs.dataset == OWN:
        set_files(page, "Graph", [("graph.npz", inputs.graph)] if inputs.graph else [])
        if inputs.graph is None and (remove := labelled(page.button, r"Remove graph\.npz")):
            remove.click().run()


def click(page, label, value):
    if value is None:
        labelled(page.button, label).click().run()
    else:
        labelled(page.selectbox, label).set_value(value).run()


def fresh(inputs):
    page = AppTest.from_file(str(ROOT / "pages/compare.py"), default_timeout=120)
    page.query_params.update({"from": "Files", "mode": inputs.mode})
    give_graph(page.run(), inputs)
    set_files(page, "Checkpoints or predictions", inputs.files[::-1])
    for label, value in inputs.clicks:
        click(page, label, value)
    return page


def shown(page):
    assert not page.exception
    main = page.main
    texts = [element.value for kind in ("markdown", "caption", "code", "error", "info") for element in main.get(kind)]
    tables = [element.value.to_csv() for element in (*main.table, *main.dataframe)]
    charts = [chart.proto.spec for chart in main.get("plotly_chart")]
    return texts, tables, charts, [box.value for box in main.selectbox], [button.label for button in main.button]


def take_a_step(page, inputs, random):
    def any_of(options):
        return options[random.integers(len(options))]

    def context():
        return inputs.mode, inputs.dataset, inputs.dataset == OWN and inputs.graph, sorted(inputs.files)

    before, action = context(), any_of(["mode", "graph", "files", "files", "click", "click"])
    if action == "click":
        answers = [(button.label, None) for button in page.main.button if button.label.startswith("The split of")]
        picker = labelled(page.selectbox, "Run A")
        picks = [("Run A", name) for name in picker.options if name != picker.value] if picker else []
        if offered := answers or picks:
            inputs.clicks.append(any_of(offered))
            click(page, *inputs.clicks[-1])
        return
    if action == "graph":
        inputs.dataset, inputs.graph = any_of([OWN] * 5 + [NO_DATASET]), any_of(GRAPHS)
        give_graph(page, inputs)
    else:
        if action == "mode":
            inputs.mode = any_of(MODES)
            page.segmented_control(key="mode").set_value(inputs.mode).run()
        inputs.files = [outputs(name, int(random.integers(1000))) for name in any_of(GOOD[inputs.mode])]
        inputs.files += any_of([[], [], [], BAD[:1], BAD[1:]])
        set_files(page, "Checkpoints or predictions", inputs.files)
    if context() != before:
        inputs.clicks.clear()


@pytest.mark.parametrize("seed", range(3))
def test_the_page_is_a_function_of_its_present_inputs(seed):
    random = np.random.default_rng(seed)
    inputs = Inputs(
        graph=GRAPHS[3 * (seed % 2)], files=[outputs(name, i) for i, name in enumerate(["a", "b_split1", "c"])]
    )
    page, seen = fresh(inputs), set()
    for step in range(9):
        take_a_step(page, inputs, random)
        if step % 3 == 2:
            assert shown(page) == shown(fresh(inputs))
        seen.add(repr(shown(page)))
    assert len(seen) > 3


def test_files_are_not_scored_without_the_graph_that_failed_to_open():
    page = fresh(Inputs(graph=b"broken", files=[outputs("a", 0), outputs("b", 1)]))
    assert (len(page.error), len(page.table)) == (1, 0)


def test_a_mean_is_not_taken_over_the_files_that_happened_to_open():
    files = [outputs("a_split0", 0), outputs("a_split1", 1)]
    assert fresh(Inputs("Across splits", files=files)).code
    page = fresh(Inputs("Across splits", graph=graph([0, 1, 2]), files=[*files, ("a_split2.npz", b"cut short")]))
    assert (len(page.error), len(page.code)) == (1, 0)


def test_an_answer_settles_its_file_and_is_not_applied_to_the_next_of_that_name():
    files = [outputs("a", 0), outputs("b_split1", 1)]
    page = fresh(Inputs(graph=GRAPHS[3], files=files))
    assert [len(table.value) for table in page.table] == [1, 1]
    click(page, r"The split of graph\.npz", None)
    assert [table.value.columns[0] for table in page.table] == ["Run", "Result"]  # the leaderboard and the verdict
    assert len(page.table[0].value) == 2
    set_files(page, "Checkpoints or predictions", [files[0], outputs("b_split1", 2)])
    assert [len(table.value) for table in page.table] == [1, 1]


@pytest.mark.parametrize(("own_seeds", "counted"), [([7], [0, 1]), ([7, 8], [1, 2])])
def test_names_count_from_1_or_0_by_the_splits_of_the_split_file_and_not_of_the_graph(own_seeds, counted):
    files = [outputs("a_split1", 0), outputs("a_split2", 1)]
    page = fresh(Inputs("Across splits", graph=graph(own_seeds), files=files))
    given = graph(range(counted[-1] + 1))
    labelled(page.file_uploader, "Split file").set_value(("splits.npz", given, "application/octet-stream")).run()
    labelled(page.toggle, "Show each test and each run").set_value(True).run()
    test_masks = np.load(io.BytesIO(given))["test_masks"][counted]
    right = [np.load(io.BytesIO(content))["logits"].argmax(1) == LABELS for _, content in files]
    expected = [hits[mask].mean() for hits, mask in zip(right, test_masks, strict=True)]
    assert page.dataframe[-1].value["value"].tolist() == pytest.approx(expected)


def test_a_refusal_that_a_recipe_would_cure_names_the_page_that_has_one():
    layer = {"conv.lin.weight": torch.ones(3, 3), "conv.bias": torch.ones(3)}
    torch.save({"model": layer, "ema": {"other.weight": torch.ones(7, 7)}}, stream := io.BytesIO())
    page = fresh(Inputs(graph=graph([0], x=np.eye(3)[LABELS]), files=[("gcn.pt", stream.getvalue())]))
    assert "Recipe on the Evaluate page" in page.error[0].value
