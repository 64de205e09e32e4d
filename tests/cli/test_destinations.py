"""An output replaces only an earlier one of its own kind, and a training is never lost."""

import errno
import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import bridge
from bridge.cli import destinations, train
from bridge.cli import evaluate as evaluate_command
from bridge.workspace.runs import kept_checkpoint, list_runs
from tests.runs import make_run, make_unsettled

TRAIN = ["train", "--dataset", "demo-trade", "--task", "node", "--epochs", "1", "--width", "4"]
EVALUATE = ["evaluate", "model.pt", "--dataset", "demo-trade"]
COMMANDS = {"--out": TRAIN, "--report": EVALUATE, "--save-logits": EVALUATE, "--save-recipe": EVALUATE}


@pytest.fixture(autouse=True)
def any_checkpoint(bridge_eval, monkeypatch):
    Path("model.pt").write_text("weights")
    monkeypatch.setattr(evaluate_command, "evaluate_checkpoint", lambda *_, **__: make_unsettled().candidate_runs[0])


@pytest.fixture
def no_work(monkeypatch):
    for command, first_step in ((train, "required_dataset"), (evaluate_command, "optional_script")):
        monkeypatch.setattr(command, first_step, lambda _: pytest.fail("the work started"))


def written_by(save):
    save(stream := io.BytesIO())
    return stream.getvalue()


USERS_FILES = [
    b"My thesis",
    b"<!doctype html><html><body>My home page</body></html>",
    b'{"format": "mine", "settings": {}}',
    written_by(lambda stream: np.save(stream, np.ones((300, 3), dtype=np.float32))),
    written_by(lambda stream: torch.save(torch.nn.Linear(3, 2).state_dict(), stream)),
]


@pytest.mark.parametrize("flag", COMMANDS)
@pytest.mark.parametrize("name", ["mine.html", "mine.pt", "mine.npy", "mine.json"])
def test_a_users_file_is_never_replaced_whatever_its_name(bridge_eval, no_work, flag, name):
    for content in USERS_FILES:
        Path(name).write_bytes(content)
        outcome = bridge_eval(*COMMANDS[flag], flag, name)
        assert (outcome.status, Path(name).read_bytes()) == (2, content)
        assert f"{flag} would write over {name}" in outcome.err


@pytest.mark.slow
def test_our_own_output_is_replaced_only_by_its_own_kind(bridge_eval):
    for flag, command in COMMANDS.items():
        Path(f"file{flag}").touch()
        assert [bridge_eval(*command, flag, f"file{flag}").status for _ in range(2)] == [0, 0]
    for flag, command in COMMANDS.items():
        assert {bridge_eval(*command, flag, f"file{other}").status for other in COMMANDS if other != flag} == {2}


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_not_replaced_even_by_its_own_kind_or_through_a_link(bridge_eval, link):
    bridge_eval(*EVALUATE, "--save-recipe", "recipe.json")
    Path("net.py").touch()
    for name, flags in (("recipe.json", ["--recipe", "recipe.json"]), ("net.py", ["--model", "net.py:build"])):
        link(name, f"link-to-{name}")
        for destination in (name, f"link-to-{name}"):
            outcome = bridge_eval(*EVALUATE, *flags, "--save-recipe", destination)
            assert (outcome.status, "is an input" in outcome.err) == (2, True)


def test_a_table_in_a_datasets_folder_is_not_replaced(bridge_eval):
    Path("graph").mkdir()
    pd.DataFrame({"id": range(4), "label": [0, 1, 0, 1]}).to_csv("graph/nodes.csv", index=False)
    pd.DataFrame({"source": [0, 1], "target": [2, 3]}).to_csv("graph/edges.csv", index=False)
    np.save("logits.npy", np.eye(2)[[0, 1, 1, 1]] * 2.5)
    before, score = Path("graph/nodes.csv").read_bytes(), ["score", "logits.npy", "--dataset", "graph", "--report"]
    assert [bridge_eval(*score, f"graph/{name}").status for name in ("nodes.csv", "report.html")] == [2, 0]
    assert Path("graph/nodes.csv").read_bytes() == before


def test_a_link_to_an_earlier_output_stays_a_link(bridge_eval):
    Path("latest.npy").symlink_to("runs/first.npy")
    assert bridge_eval(*EVALUATE, "--save-logits", "latest.npy").status == 0
    assert (Path("latest.npy").is_symlink(), np.load("runs/first.npy", mmap_mode="r").shape) == (True, (300, 3))


@pytest.mark.parametrize("flag", COMMANDS)
@pytest.mark.parametrize("name", ["model.pt/below/out", ".", "", "new/", "loop", "x" * 300])
def test_a_destination_that_cannot_be_written_is_refused_before_the_work(bridge_eval, no_work, flag, name):
    Path("loop").symlink_to("loop")
    assert bridge_eval(*COMMANDS[flag], flag, name).status == 2


def test_two_outputs_cannot_share_a_path_and_a_run_needs_a_workspace(bridge_eval, no_work, monkeypatch):
    assert "another output" in bridge_eval(*TRAIN, "--out", "same", "--report", "./same").err
    monkeypatch.setenv("BRIDGE_HOME", "model.pt")
    assert "BRIDGE_HOME" in bridge_eval(*EVALUATE, "--save", "kept").err


@pytest.mark.parametrize("mishap", ["full disk", "taken"])
@pytest.mark.slow
def test_a_training_is_kept_elsewhere_when_its_file_fails_at_the_end(bridge_eval, monkeypatch, mishap):
    write = destinations.write_atomically

    def write_unless_full(path, content):
        if path.parent.name == "out":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    Path("out").mkdir()
    monkeypatch.setattr(destinations, "write_atomically", write_unless_full)
    if mishap == "taken":
        monkeypatch.setattr(train.ProgressBar, "show", lambda *_: Path("out/model.pt").write_text("mine"))
    outcome = bridge_eval(*TRAIN, "--out", "out/model.pt", "--save", "night", "--json")
    assert (outcome.status, outcome.json["name"]) == (2, "night")
    assert ("No space left" if mishap == "full disk" else "would write over") in outcome.err
    assert "Wrote night.pt" in outcome.err
    assert Path("night.pt").read_bytes() == kept_checkpoint(list_runs().runs[0].id).read_bytes()


@pytest.fixture
def two_runs():
    for seed in range(2):
        run = make_run(model_seed=seed)
        bridge.export(f"gcn_seed{seed}.npz", run.scores.values, run.labels, **run.splits)


@pytest.mark.parametrize(
    "command",
    [
        ["score", "gcn_seed0.npz", "--save-label-errors", "out.csv"],
        ["score", "gcn_seed0.npz", "--save-sets", "out.csv"],
        ["score", "gcn_seed0.npz", "--report", "out.html"],
        ["compare", "gcn_seed0.npz", "gcn_seed1.npz", "--table", "out.csv"],
        ["compare", "gcn_seed0.npz", "gcn_seed1.npz", "--summary", "out.md"],
        [*EVALUATE, "--save-recipe", "out.json"],
    ],
    ids=lambda command: command[-2],
)
def test_an_output_with_one_corrected_digit_is_the_users(bridge_eval, two_runs, command):
    assert 2 not in [bridge_eval(*command).status for _ in range(2)]
    before, _, after = (path := Path(command[-1])).read_bytes().rpartition(b"2")
    assert before and after
    path.write_bytes(edited := before + b"1" + after)
    outcome = bridge_eval(*command)
    assert (outcome.status, path.read_bytes(), "was edited" in outcome.err) == (2, edited, True)
    path.unlink()
    assert bridge_eval(*command).status != 2


@pytest.mark.parametrize(
    ("flag", "name", "status"), [("--report", "out.html", 0), ("--table", "out.tex", 0), ("--table", "out.csv", 2)]
)
def test_another_home_replaces_all_but_a_csv(bridge_eval, two_runs, monkeypatch, flag, name, status):
    command = ["compare", "gcn_seed0.npz", "gcn_seed1.npz", flag, name]
    assert bridge_eval(*command).status == 0
    monkeypatch.setenv("BRIDGE_HOME", "another")
    assert bridge_eval(*command).status == status


def test_a_table_that_a_coauthor_made_again_is_replaced(bridge_eval, two_runs):
    command = ["compare", "gcn_seed0.npz", "gcn_seed1.npz", "--table"]
    bridge_eval(*command, "paper.tex")
    bridge_eval(*command, "theirs.tex", "--digits", "1")
    Path("theirs.tex").replace("paper.tex")
    assert bridge_eval(*command, "paper.tex").status == 0


def test_an_output_needs_no_home(bridge_eval, monkeypatch):
    monkeypatch.setenv("BRIDGE_HOME", "model.pt")
    assert [bridge_eval(*EVALUATE, "--save-recipe", "recipe.json").status for _ in range(2)] == [0, 0]
