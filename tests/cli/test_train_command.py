import json
import runpy
import shlex
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bridge.cli import main
from bridge.cli.terminal import ProgressBar
from bridge.datasets.loading import open_dataset
from bridge.evaluation.trained import train_with_config
from bridge.training.config import command_line, default_config
from bridge.workspace.runs import list_runs, load_run
from tests.graphs import communities

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("reference", "task", "changes"),
    [
        ("it's mine.npz", "node", {"skips": False, "sampling": "neighbours", "fanouts": (3, 2, 2), "seed": 4}),
        ("it's mine.npz", "link", {"features": ("id", "degree"), "own_features": False, "split_index": 2}),
        ("it's mine.npz", "pagerank", {"lr": 1 / 300}),
        ("demo-trade", "edge", {"class_weights": True}),
        ("demo-shapes", "graph", {"pooling": "diffpool", "clusters": 3, "split_index": 7}),
    ],
)
def test_the_shown_command_repeats_the_run_and_evaluate_repeats_its_numbers(reference, task, changes, capsys):
    own = communities()
    np.savez("it's mine.npz", x=own.features, y=own.labels, edges=own.edges.index.T)
    dataset = open_dataset(reference)
    config = replace(default_config(dataset, task), epochs=2, width=8, **changes)
    expected = train_with_config(dataset, config)
    assert main([*shlex.split(command_line(config, reference))[1:], "--out", "model.pt", "--json"]) == 0
    printed = capsys.readouterr()
    assert Path("model.pt").read_bytes() == expected.checkpoint
    np.testing.assert_array_equal(load_run(list_runs().runs[0].id).scores.values, expected.run.scores.values)
    assert main(["evaluate", "model.pt", "--dataset", reference, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["splits"] == json.loads(printed.out)["splits"]


def test_by_default_a_run_is_saved_and_no_checkpoint_is_written_over():
    arguments = ["train", "--dataset", "demo-trade", "--task", "node", "--model", "gcn", "--epochs", "1"]
    assert [main(arguments), main([*arguments, "--min", "test.accuracy=0.999"])] == [0, 1]
    assert sorted(path.name for path in Path().glob("*.pt")) == ["gcn-on-demo-trade-2.pt", "gcn-on-demo-trade.pt"]
    assert [run.name for run in list_runs().runs] == ["GCN on demo-trade"] * 2


def test_an_interrupt_keeps_the_best_epoch_so_far(monkeypatch, capsys):
    monkeypatch.setattr(ProgressBar, "show", lambda *_: signal.raise_signal(signal.SIGINT))
    assert main(["train", "--dataset", "demo-trade", "--task", "node", "--json"]) == 0
    assert "stopped by hand after 1 epoch" in json.loads(capsys.readouterr().out)["notes"]


def test_a_refused_config_exits_with_2_and_writes_nothing(capsys):
    assert main(["train", "--dataset", "demo-shapes", "--depth", "many"]) == 2
    assert "Give a whole number" in capsys.readouterr().err
    assert not list(Path().glob("*.pt"))


def test_every_row_of_the_benchmark_runs(shared, capsys):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/training.py"))
    for name in benchmark["ROWS"]:
        benchmark["measure"](name, 1, 1, "cpu")
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()] == list(benchmark["ROWS"])


@pytest.mark.parametrize(
    "flags",
    ["--statistic diameter", "--no-edge-weights --model mlp", "--pooling mean", "--fanouts 5", "--batch-size 8"],
)
def test_a_flag_that_does_not_apply_is_refused_before_training(flags, capsys):
    assert main(["train", "--dataset", "demo-trade", "--task", "node", *flags.split()]) == 2
    assert f"{flags.split()[0]} does not apply" in capsys.readouterr().err
    assert not list(Path().glob("*.pt"))


def test_the_model_is_kept_when_a_limit_does_not_suit_its_task(capsys):
    flags = "--task node --epochs 1 --out m.pt --max test.rmse=1"
    assert main(["train", "--dataset", "demo-trade", *flags.split()]) == 2
    assert "give m.pt to bridge-eval evaluate" in capsys.readouterr().err
    assert main(["evaluate", "m.pt", "--dataset", "demo-trade"]) == 0
