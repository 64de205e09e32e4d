"""Scripts as people write them. Each is recorded as it really trains, and then captured for its checkpoint."""

from contextlib import closing
from pathlib import Path

import pytest

from bridge.capture.captured import CapturedScript
from bridge.capture.messages import Script
from bridge.capture.recorded import record
from bridge.evaluation.script_runs import recorded_run
from bridge.evaluation.scripted import evaluate_with_script
from bridge.io.source import Source
from tests.capture.checking import assert_is_true

pytestmark = pytest.mark.slow

STYLES = {  # the task, the splits, and whether there is one graph
    "tested_last.py": ("node classification", "train val test", True),
    "scored_in_numpy.py": ("node classification", "train val test", True),
    "masked_by_product.py": ("node classification", "train val test", True),
    "inductive_labels.py": ("node multi-label classification", "val test", False),
    "link_predictor.py": ("link prediction", "val test", True),
    "pyg_autoencoder.py": ("link prediction", "val test", True),
    "pyg_graphs.py": ("graph classification", "val test", False),
    "pyg_graphs.py regression": ("graph regression", "val test", False),
    "dgl_blocks.py": ("node classification", "train val test", True),
    "lightning_nodes.py": ("node classification", "train val test", True),
}


@pytest.mark.parametrize("command", STYLES)
def test_a_script_gives_its_own_test_result(command, folder):
    if command.startswith("dgl"):
        pytest.importorskip("dgl")
    path, *arguments = command.split()
    script, (task, splits, has_graph) = Script(Path(path), tuple(arguments)), STYLES[command]
    status, (recording,) = record(script)
    assert status == 0
    with closing(CapturedScript(script)) as captured:
        run = evaluate_with_script(Source.at("model.pt"), captured)
    assert (run.origin.trust, run.task.title, " ".join(run.splits)) == ("verified", task, splits)
    assert (run.edges is not None) == has_graph
    assert_is_true(run)

    recorded = recorded_run(recording, script, "recorded")
    epochs = [epoch for epoch in (recorded, recorded.other_epoch) if epoch and "test" in epoch.splits]
    assert_is_true(epochs[0] if command == "tested_last.py" else epochs[-1])
    assert recorded.curves.values["val"].count(None) < len(recorded.curves.epochs)
