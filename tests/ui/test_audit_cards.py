import json

import pytest

from bridge.evaluation.scoring import score_file
from bridge.io.predictions.layout import Layout
from bridge.io.source import Source
from bridge.workspace.runs import save_run
from tests.runs import make_run, make_unsettled
from tests.ui.test_present_inputs import LABELS, checkpoint, graph_file, masks, npz, table
from tests.ui.visiting import Visitor

pytestmark = pytest.mark.slow
BUTTON = "Compare with baselines"


def has_baselines(visitor):
    return "baselines" in json.loads(visitor.downloads["results.json"]())


def test_what_one_visitor_asks_for_outlasts_a_threshold_and_is_not_shown_to_another():
    run_id = save_run(make_run(n_classes=2), "shared")
    first = Visitor("runs", run=run_id).click(BUTTON)
    assert first.says("Against label propagation") and first.says("Features alone is left out")
    first.app.query_params["threshold"] = "0.3"
    assert has_baselines(first.run()) and first.says("Against label propagation")
    second = Visitor("runs", run=run_id)
    assert second.find("button", BUTTON) and not has_baselines(second)


def test_an_unsettled_run_offers_them_only_under_one_reading():
    visitor = Visitor("runs", run=save_run(make_unsettled(), "unsettled"))
    assert not visitor.find("button", BUTTON)
    assert visitor.set("selectbox", "Look at one reading", 0).click(BUTTON).says("Against label propagation")
    assert json.loads(visitor.downloads["results.json"]()).get("baselines") is None


def test_handing_over_is_left_out_of_the_downloads_once_its_threshold_is_gone():
    points = npz(score=table(0)["score"] * 1000, labels=LABELS, **masks(0))
    run_id = save_run(score_file(Source("points.npz", points), layout=Layout(kind="scores")), "points")
    visitor = Visitor("runs", run=run_id, threshold="600", tab="How sure", hand_over="true")
    assert "hand_over" in json.loads(visitor.downloads["results.json"]())
    visitor.click("All runs").click("Open")
    assert "hand_over" not in json.loads(visitor.downloads["results.json"]())
    assert visitor.downloads["report.html"]()


def test_robustness_is_left_out_of_the_downloads_under_a_metric_that_is_undefined():
    visitor = Visitor().upload("Graph", "g.npz", graph_file()).upload("Upload a checkpoint", "m.pt", checkpoint(0))
    visitor.open_tab("Where it fails").click("Test robustness").open_tab("Overview")
    assert "robustness" in json.loads(visitor.downloads["results.json"]())
    visitor.set("selectbox", "Headline metric", "Recall@100")
    assert "robustness" not in json.loads(visitor.downloads["results.json"]())
