import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from bridge.checkpoints.recipe import recipe_file
from bridge.evaluation.sweep import Setting
from bridge.workspace.runs import delete_run, list_runs, load_run
from tests.checkpoints.making import plain_recipe

N = 300
LABELS = np.arange(N) % 3
PARTS = np.stack([np.random.default_rng(i).permutation(N) % 3 for i in range(2)])


def save_graph(labels=LABELS, parts=PARTS):
    masks = {f"{name}_masks": part == parts for part, name in enumerate(("train", "val", "test"))}
    np.savez("graph.npz", y=labels, edge_index=np.stack([np.arange(N), (np.arange(N) + 3) % N]), **masks)


def save_logits(name, skill):
    """Return which nodes are right."""
    logits = skill * np.eye(3)[LABELS] + np.random.default_rng(int(10 * skill)).normal(size=(N, 3))
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    np.save(name, logits)
    return logits.argmax(axis=1) == LABELS


@pytest.fixture
def sweep(bridge_eval):
    save_graph()
    return lambda *arguments: bridge_eval("sweep", *arguments, "--dataset", "graph.npz")


@pytest.fixture
def evaluated(monkeypatch):
    """The names of the files that were really evaluated."""
    names, real = [], Setting.evaluate
    monkeypatch.setattr(Setting, "evaluate", lambda self, source: names.append(source.name) or real(self, source))
    return names


def accuracies(outcome):
    return [(row["run"], pytest.approx(row["accuracy"])) for row in outcome.json["leaderboard"]]


@pytest.mark.parametrize(("flags", "part"), [((), 2), (("--on", "val"), 1)])
def test_a_folder_is_saved_and_ranked_without_its_dataset_and_other_files(sweep, flags, part):
    skills = {"b/best.npy": 3, "c.npy": 2, "a/best.npy": 1}
    expected = [(name, save_logits(name, skill)[PARTS[0] == part].mean()) for name, skill in skills.items()]
    save_logits(".trash/old.npy", 4)
    Path("train.py").write_text("print()")
    for _ in range(2):  # by the second time, the workspace lies in the folder too
        outcome = sweep(".", "--json", "--split-index", 0, *flags)
        assert (outcome.status, accuracies(outcome)) == (0, expected)
    assert {run.id: run.name for run in list_runs().runs} == {r["id"]: r["run"] for r in outcome.json["leaderboard"]}
    assert "[3/3]" in outcome.err
    lines = [line.split() for line in sweep(".", "--split-index", 0, *flags).out.splitlines() if ".npy " in line]
    assert [line[0] for line in lines] == list(skills)


@pytest.mark.slow
def test_only_what_has_changed_is_evaluated_again(sweep, evaluated):
    def again(split_index=0):
        evaluated.clear()
        return sweep("runs", "--json", "--split-index", split_index)

    save_logits("runs/a.npy", 1), save_logits("runs/b.npy", 2)
    first = again()
    assert (again().out, evaluated) == (first.out, [])
    shutil.move("runs/a.npy", "runs/moved.npy")
    right = save_logits("runs/b.npy", 3)
    assert (accuracies(again())[0], evaluated) == (("b.npy", right[PARTS[0] == 2].mean()), ["b.npy"])
    delete_run(first.json["leaderboard"][1]["id"])
    assert (again().status, evaluated) == (0, ["moved.npy"])
    assert accuracies(again(split_index=1))[0] == ("b.npy", right[PARTS[1] == 2].mean())
    save_graph(parts=(PARTS + 1) % 3)
    assert accuracies(again())[0] == ("b.npy", right[PARTS[0] == 1].mean())
    save_graph(labels=(LABELS + 1) % 3)
    assert again().json["leaderboard"][0]["accuracy"] < 0.3


def test_each_split_file_and_seed_gives_runs_of_its_own(sweep):
    right = save_logits("a.npy", 1)
    for start in (100, 200):
        np.savez("split.npz", train_idx=np.arange(start), test_idx=np.arange(start, N))
        assert accuracies(sweep("a.npy", "--splits", "split.npz", "--json")) == [("a.npy", right[start:].mean())]
    for seed in (0, 1):
        sweep("a.npy", "--split-seed", seed)
    assert len(list_runs().runs) == 4


def test_copies_are_evaluated_once_and_both_listed(sweep, evaluated):
    save_logits("best.npy", 1), save_logits("last.npy", 1)
    rows = sweep("best.npy", "last.npy", "--json").json["leaderboard"]
    assert ([row["run"] for row in rows], evaluated) == (["best.npy", "last.npy"], ["best.npy"])


def test_bad_files_fail_alone(sweep, monkeypatch):
    real = Setting.evaluate

    def evaluate(self, source):
        if source.name == "growing.npy":
            save_logits("runs/growing.npy", 5)
        return 1 / 0 if source.name == "bug.npy" else real(self, source)

    monkeypatch.setattr(Setting, "evaluate", evaluate)
    for skill, name in enumerate(("good", "bug", "growing"), 1):
        save_logits(f"runs/{name}.npy", skill)
    np.save("runs/short.npy", np.zeros((5, 3)))
    Path("runs/empty.csv").touch()
    outcome = sweep("runs", "--json")
    assert (outcome.status, [run.name for run in list_runs().runs]) == (1, ["good.npy"])
    causes = {"bug.npy": "ZeroDivision", "empty.csv": "is empty", "growing.npy": "changed while", "short.npy": "5 rows"}
    assert [failure["run"] for failure in outcome.json["failures"]] == list(causes)
    for failure in outcome.json["failures"]:
        assert causes[failure["run"]] in failure["message"]
        assert failure["message"] in outcome.err


def test_files_on_different_splits_are_never_ranked_together(sweep):
    skills = {"a_split0.npy": 3, "b_split1.npy": 2, "c_split1.npy": 1}
    right = {name: save_logits(name, skill) for name, skill in skills.items()}
    rows = sweep(*skills, "--json").json["leaderboard"]
    assert [(row["run"], row["group"]) for row in rows] == [
        ("b_split1.npy", 0),
        ("c_split1.npy", 0),
        ("a_split0.npy", 1),
    ]
    assert [row["accuracy"] for row in rows] == [right[r["run"]][PARTS[int(r["run"][7])] == 2].mean() for r in rows]
    assert "2 different sets of rows" in sweep(*skills).out


def test_the_least_error_leads_and_a_missing_split_is_said(bridge_eval):
    targets = np.linspace(10, 20, 50)
    for name, error in (("a", 2), ("b", 0.5)):
        np.savez(name, pred=targets + error, target=targets)
    rows = bridge_eval("sweep", ".", "--json").json["leaderboard"]
    assert [(row["run"], row["on"], round(row["rmse"], 9)) for row in rows] == [
        ("b.npz", "all", 0.5),
        ("a.npz", "all", 2),
    ]
    outcome = bridge_eval("sweep", ".", "--on", "val")
    assert (outcome.status, outcome.out) == (1, "")
    assert "no val rows" in outcome.err


@pytest.mark.slow
def test_checkpoints_and_predictions_are_ranked_by_the_datasets_own_metric(bridge_eval, shared):
    stem = shared / "cases/checkpoints/minesweeper_dgl_gin"
    np.savez("hard.npz", pred=np.zeros(10_000, dtype=int))
    for suffix in (".pt", ".logits.npy"):
        Path(f"gin{suffix}").symlink_to(f"{stem}{suffix}")
    dataset, logits = np.load(shared / "datasets/heterophilous/minesweeper.npz"), np.load("gin.logits.npy")
    test = dataset["test_masks"][3]
    auc = roc_auc_score(dataset["node_labels"][test], logits[test, 1] - logits[test, 0])
    Path("recipe.json").write_text(
        recipe_file(plain_recipe(aggregator="sum", mirror_edges=True, gin_activation="relu"))
    )
    flags = ("--dataset", "minesweeper", "--split-index", 3, "--recipe", "recipe.json", "--json")
    for _ in range(2):
        *gins, hard = bridge_eval("sweep", ".", *flags).json["leaderboard"]
        assert {row["trust"]: row["roc_auc"] for row in gins} == pytest.approx(
            {"scored": auc, "reconstructed": auc}, abs=1e-4
        )
        assert (hard["run"], hard["roc_auc"]) == ("hard.npz", None)
    assert load_run(gins[0]["id"]).edges is not None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["absent"], "no file or folder"), (["nothing"], "holds no checkpoint"), (["a.npy", "--split-index", 5], "split")],
)
def test_a_sweep_that_cannot_work_is_refused_at_once(sweep, evaluated, arguments, cause):
    save_logits("a.npy", 1), Path("nothing").mkdir()
    outcome = sweep(*arguments)
    assert (outcome.status, evaluated) == (2, [])
    assert cause in outcome.err


def test_a_run_that_lacks_the_headline_is_not_ranked_by_another_metric(bridge_eval):
    """Predicted classes have no average precision, and their F1 lies between those of the two others."""
    random, labels = np.random.default_rng(0), (np.arange(1000) % 20 == 0).astype(int)
    for name, skill in (("good", 3), ("poor", 0.5)):
        np.savez(name, logits=random.normal(size=1000) + skill * labels - 3, labels=labels)
    np.savez("hard", pred=labels ^ (random.random(1000) < 0.1), labels=labels)
    board = bridge_eval("sweep", ".", "--json").json["leaderboard"]
    assert [row["run"] for row in board] == ["good.npz", "poor.npz", "hard.npz"]
