"""The graph that baselines and slices read is the script's own, whatever else its model is given."""

import runpy
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

from bridge.capture.messages import Script
from bridge.capture.recorded import record
from bridge.evaluation.script_runs import recorded_run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The run of each case, and the script's variables."""
    folder = shutil.copytree(Path(__file__).with_name("scripts"), tmp_path_factory.mktemp("given"), dirs_exist_ok=True)
    script = Script(Path("given_graphs.py"))
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        status, recordings = record(script)
        variables = runpy.run_path(script.name)
    assert status == 0
    cases = zip(variables["CASES"], recordings, strict=True)
    return {name: recorded_run(recording, script, name) for name, recording in cases}, variables


@pytest.mark.parametrize(
    ("case", "name"),
    [("pairs first", "known"), ("pairs alone", "edges"), ("square features", "edges"), ("sparse identity", "edges")],
)
def test_neither_scored_pairs_nor_features_are_taken_for_the_edges(recorded, case, name):
    runs, variables = recorded
    assert sorted(runs[case].edges.T.tolist()) == sorted(variables[name].T.tolist())


@pytest.mark.parametrize("case", ["labels first", "labels added", "spread before", "sparse by type"])
def test_the_features_hold_no_label_and_nothing_of_the_edges(recorded, case):
    runs, variables = recorded
    np.testing.assert_array_equal(runs[case].dataset.features, variables["x"])


@pytest.mark.parametrize(
    "case", ["weights beside", "dense weights", "sparse weights", "named weights", "weights by relation"]
)
def test_each_edge_keeps_its_weight(recorded, case):
    runs, variables = recorded
    expected = sorted(zip(*variables["edges"].tolist(), variables["strengths"].tolist(), strict=True))
    for table in runs[case].dataset.graph.edge_tables.values():
        assert sorted(zip(*table.index.tolist(), table.weights.tolist(), strict=True)) == expected


def test_a_normalisation_gives_no_weights(recorded):
    assert recorded[0]["normalised"].dataset.edges.weights is None
