import io
import re

import numpy as np
import pandas as pd
import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from bridge.core import Diagnostic
from bridge.datasets import load_dataset
from bridge.workspace.runs import save_run
from tests.browser.driving import ROOT
from tests.runs import make_run, make_unsettled
from tests.ui.visiting import Visitor

pytestmark = pytest.mark.slow


def compared(mode, files):
    st.cache_resource.clear()
    page = AppTest.from_file(str(ROOT / "pages/compare.py"), default_timeout=120)
    page.query_params.update({"mode": mode, "from": "Files", "against": "minesweeper"})
    uploader = page.run().file_uploader[0]
    for name, logits in files.items():
        np.save(content := io.BytesIO(), logits)
        uploader.upload(name, content.getvalue())
    assert not page.run().exception
    return page


@pytest.fixture
def dataset(shared):
    return load_dataset("minesweeper")


def noisy(dataset, seed, signal=1.0):
    return signal * (2 * dataset.labels - 1) + 2 * np.random.default_rng(seed).normal(size=dataset.n_nodes)


def test_one_file_for_each_split_gives_a_row_to_paste(dataset):
    files = {f"gcn_split{i}.npy": noisy(dataset, i) for i in range(3)}
    right = [((z > 0) == dataset.labels)[dataset.splits[i]["test"]].mean() for i, z in enumerate(files.values())]
    row = compared("Across splits", files).selectbox(key="table_metric").set_value("accuracy").run().code[0].value
    assert f"{100 * np.mean(right):.2f} ± {100 * np.std(right, ddof=1):.2f}" in row


def test_a_bad_file_is_named_and_the_others_are_still_ranked(dataset):
    page = compared("Side by side", {"a.npy": noisy(dataset, 0), "b.npy": noisy(dataset, 1), "short.npy": np.ones(5)})
    assert "short" in page.error[0].value
    assert len(page.table[0].value) == 2


def of_saved_runs(mode):
    st.cache_resource.clear()
    page = AppTest.from_file(str(ROOT / "pages/compare.py"), default_timeout=120)
    page.query_params["mode"] = mode
    assert not page.run().exception
    return page


def save_epoch(layer, epoch, signal=1):
    run = make_run(signal=signal, origin={"epoch": epoch, "model": {"layers": [{"name": layer}]}})
    save_run(run, f"{layer} at {epoch}")
    return run


def test_over_epochs_finds_the_saved_runs_of_one_training_among_others():
    save_epoch("gcn", 10), save_epoch("sage", 20), save_run(make_run(), "scored")
    page = of_saved_runs("Over epochs")
    assert (len(page.error), len(page.table)) == (0, 0)
    assert "Choose Files" in page.markdown[0].value
    best = save_epoch("gcn", 30, signal=3)
    right = best.scores.values.argmax(axis=1) == best.labels
    page = of_saved_runs("Over epochs")
    assert page.multiselect[0].value == ["gcn at 10", "gcn at 30"]
    assert page.table[0].value["test"].iloc[-1].replace("\\", "") == f"{right[best.splits['test']].mean():.3f}"


def test_the_leaderboards_file_tells_runs_of_one_name_apart_as_the_page_does():
    save_run(make_run(signal=1), "gcn")
    newer = save_run(make_run(signal=3), "gcn")
    board = pd.read_csv(io.BytesIO(Visitor("compare").downloads["leaderboard.csv"]()))
    assert board["name"].tolist() == [f"gcn ({newer[:6]})", "gcn"]


def test_another_mode_goes_on_with_the_same_dataset():
    for dataset, seed in (("older", 0), ("newer", 1)):
        for epoch in (1, 2):
            save_run(make_run(seed=seed, model_seed=epoch, origin={"dataset": dataset, "epoch": epoch}), dataset)
    page = of_saved_runs("Side by side")
    data = page.selectbox(key="pinned:data")
    assert data.value.startswith("newer")
    data.select_index(next(i for i, title in enumerate(data.options) if title.startswith("older"))).run()
    page.segmented_control(key="mode").set_value("Over epochs").run()
    assert page.selectbox(key="pinned:data").value.startswith("older")


def test_saved_epochs_form_a_curve_only_under_one_recipe_and_keep_their_warnings():
    for epoch, scaling in ((2, "l2"), (50, "row"), (100, "row")):
        origin = {
            "epoch": epoch,
            "model": {"recipe": {"feature_norm": scaling}},
            "warnings": (Diagnostic("recipe", "Hm"),),
        }
        save_run(make_run(origin=origin), f"at {epoch}")
    page = of_saved_runs("Over epochs")
    assert page.multiselect[0].value == ["at 50", "at 100"]
    assert "No epoch is chosen\\, since the curve lacks at 2" in page.markdown[0].value
    assert "**at 50.** Hm" in [text.value for text in page.markdown]


def test_every_saved_run_counts_however_many_there_are():
    accuracies = {}
    for model in range(4):
        for index in range(9):
            run = make_run(60, model_seed=10 * model + index, splits=make_run(60, seed=index).splits)
            save_run(run.with_origin(split_index=index), f"m{'abcd'[model]}, split {index}")
            right = run.scores.values.argmax(axis=1) == run.labels
            accuracies.setdefault(f"m{'abcd'[model]}", []).append(100 * right[run.splits["test"]].mean())
    latex = of_saved_runs("Across splits").code[1].value
    assert dict(re.findall(r"(?m)^(m\w) & \D*([\d.]+ \$\\pm\$ [\d.]+)", latex)) == {
        model: rf"{np.mean(values):.2f} $\pm$ {np.std(values, ddof=1):.2f}" for model, values in accuracies.items()
    }


def test_a_saved_unsettled_run_is_listed_apart_with_its_range_and_is_in_no_pair():
    save_run(make_run(signal=1), "first"), save_run(make_run(signal=2), "second")
    save_run(run := make_unsettled(), "open")
    test = run.splits["test"]
    each = [(candidate.scores.values[test].argmax(axis=1) == run.labels[test]).mean() for candidate in run.candidates]
    page = of_saved_runs("Side by side")
    ranked, unsettled, *_ = (table.value.replace(r"\\", "", regex=True) for table in page.table)
    assert ranked["Run"].tolist() == page.selectbox(key="pinned:a").options == ["second", "first"]
    assert unsettled.iloc[0].tolist()[:2] == ["open", f"{min(each):.3f} to {max(each):.3f}"]
    assert any("Did your script add self" in text.value for text in page.markdown)
