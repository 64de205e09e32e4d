import json
import os
import shutil
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from bridge.analysis.pairing import data_key, split_key
from bridge.core import (
    DamagedError,
    Diagnostic,
    InputError,
    Origin,
    Predictions,
    Run,
    UnavailableError,
    UnsupportedError,
)
from bridge.datasets.loading import open_dataset
from bridge.evaluation.unsettled import at_threshold, with_questions
from bridge.io.source import Source
from bridge.metrics.by_split import metric_range, metrics_by_split
from bridge.workspace.runs import edit_run, kept_checkpoint, list_runs, load_run, rename_run, save_run
from bridge.workspace.storage import StoredPredictor, read_run, write_run
from tests.runs import make_run, make_unsettled

TEXT = np.dtypes.StringDType()
FIXTURES = Path(__file__).parents[1] / "formats"


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        for key in expected:
            assert_same(found[key], expected[key])
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(found, expected, strict=True)
    else:
        assert found == expected


@pytest.mark.parametrize("kind", ["logits", "probabilities", "classes"])
@pytest.mark.parametrize("bare", [False, True])
def test_every_field_comes_back(tmp_path, kind, bare):
    columns = {
        "../labels": np.array(["", "é\0", "a\nb", "7", "=1", "😀"], dtype=TEXT),
        "file": np.array([np.nan, np.inf, 0, 1, 2, 3], dtype=np.float16),
        "x_json": np.arange(6) > 2,
    }
    origin = {
        "name": "not UTF-8: \udcff",
        "notes": ("a", "b"),
        "warnings": (Diagnostic("gap", "wide"), Diagnostic("split", "Which?", "Say.", ("--splits FILE",))),
        "device": "cpu",
        "model": {"a": [1]},
        "epoch": 0,
    }
    extras = {"ids": np.array(list("abcdef"), dtype=TEXT), "columns": columns, "groups": np.arange(6), "origin": origin}
    run = make_run(6, kind=kind, **({"edges": None, "embeddings": None} if bare else extras))
    write_run(run, tmp_path / "cache" / "run")
    found = read_run(tmp_path / "cache" / "run")
    assert_same(found.scores.values, run.scores.values)
    assert (found.scores.kind, found.n_classes) == (kind, 3)
    for field in fields(Predictions)[1:]:
        assert_same(getattr(found, field.name), getattr(run, field.name))


def test_a_run_of_version_1_always_opens(bridge_home):
    shutil.copytree(FIXTURES / "version-1/run", bridge_home / "runs" / "0123456789ab")
    (saved,), run = list_runs().runs, load_run("0123456789ab")
    warnings = (Diagnostic("recipe", "A doubt."),)
    stored = Origin("tiny", "reconstructed", "toy", "split 2", 2, ("A note.",), warnings, "cpu", {"n": 1}, 7)
    assert run.origin == replace(stored, filters_known_links=False, model_name="tiny", proposed=("model_name",))
    assert (run.ids.tolist(), run.class_names) == (["a", "b", "c", "d", "e", "é"], ("no", "yes"))
    assert (run.labels.tolist(), run.train_nodes.tolist()) == ([0, 1, 0, 0, 1, -1], [0, 1])
    assert (run.edges.tolist(), run.embeddings.shape) == ([[0, 1, 2], [1, 2, 5]], (6, 2))
    assert (run.columns["year"][5], run.columns["city"][5]) == (2025, "Oslo")
    assert metrics_by_split(run)["test"].confusion.counts.tolist() == [[1, 1], [0, 1]]
    assert saved.figures["test"] == {"n": 3, "accuracy": 2 / 3, "roc_auc": 0.5}
    # Old and new runs meet on one leaderboard only while the keys are computed alike.
    assert (saved.data_key, saved.split_keys["test"]) == (data_key(run), split_key(run, "test"))


def test_a_run_of_version_1_takes_its_fields_from_its_name_until_they_are_edited(bridge_home):
    folder = shutil.copytree(FIXTURES / "version-1/run", bridge_home / "runs" / "0123456789ab")
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"tiny"', '"gcn_toy_split2_seed4.pt"'))
    origin = load_run(folder.name).origin
    assert (origin.model_name, origin.dataset, origin.split_index, origin.seed) == ("gcn", "toy", 2, 4)
    edit_run(folder.name, {"name": "sage_seed9", "seed": None, "tags": ["old"]})
    origin = load_run(folder.name).origin
    assert (origin.model_name, origin.seed, origin.tags) == ("gcn", None, ("old",))


def test_a_run_of_version_1_keeps_its_version_when_renamed_and_still_offers_its_checkpoint(bridge_home):
    folder = shutil.copytree(FIXTURES / "version-1/run", bridge_home / "runs" / "0123456789ab")
    (folder / "checkpoint.pt").write_bytes(b"weights")
    expected = json.loads((folder / "manifest.json").read_text())
    expected["origin"]["name"] = "renamed"
    rename_run(folder.name, "renamed")
    stored = json.loads((folder / "manifest.json").read_text())
    assert (stored.pop("fields")["model_name"], stored) == ("tiny", expected)
    assert kept_checkpoint(folder.name).read_bytes() == b"weights"


def test_a_run_keeps_its_weights_but_offers_only_those_that_were_trained_here():
    run = Run(**vars(make_run()), predictor=StoredPredictor(b"uploaded"))
    saved_again = save_run(load_run(save_run(run, "brought")), "again")
    assert (load_run(saved_again).predictor.checkpoint(), kept_checkpoint(saved_again)) == (b"uploaded", None)
    assert load_run(save_run(make_run(), "scored")).predictor is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bare.pt", "baseline.pt", "nodes.pt"])
def test_a_saved_model_gives_its_outputs_again_and_needs_torch_only_then(tmp_path, name):
    from bridge.evaluation.inference import evaluate_checkpoint

    dataset = open_dataset(str(FIXTURES / "version-1/graph.npz"))
    write_run(run := evaluate_checkpoint(Source.at(FIXTURES / "version-1" / name), dataset), tmp_path / "run")
    predictor = read_run(tmp_path / "run").predictor
    np.testing.assert_allclose(predictor.predict(dataset).values, run.scores.values, rtol=1e-4, atol=1e-5)
    assert json.dumps(predictor.description, sort_keys=True) == json.dumps(run.predictor.description, sort_keys=True)
    script = (
        "import sys, pathlib; from bridge.workspace.storage import read_run;"
        "assert read_run(pathlib.Path(sys.argv[1])).predictor.checkpoint() and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "run"], cwd=FIXTURES.parents[1], check=True)


@pytest.mark.parametrize(("part", "name"), [("origin", "name"), ("origin", "trust"), ("summary", "split_keys")])
def test_a_field_of_the_wrong_type_is_damage(tmp_path, part, name):
    write_run(make_run(), tmp_path / "run")
    manifest = json.loads((path := tmp_path / "run" / "manifest.json").read_text())
    manifest[part][name] = 7
    path.write_text(json.dumps(manifest))
    with pytest.raises(DamagedError):
        read_run(tmp_path / "run")


def test_an_unsettled_run_of_version_2_always_opens(bridge_home):
    shutil.copytree(FIXTURES / "version-2/unsettled-run", bridge_home / "runs" / "0123456789ab")
    (saved,), run = list_runs().runs, load_run("0123456789ab")
    (question,) = run.origin.questions
    assert run.origin.warnings == (Diagnostic("split", "A warning.", "A hint.", ("--splits FILE",)),)
    assert (run.origin.trust, question.setting) == ("unsettled", "self_loops")
    assert [option.flag for option in question.options] == ["--self-loops", "--no-self-loops"]
    assert [candidate.settings for candidate in run.candidates] == [{"self_loops": "yes"}, {"self_loops": "no"}]
    assert [candidate.scores.predicted.tolist() for candidate in run.candidates] == [[0, 1, 0, 0], [1, 1, 1, 0]]
    assert metric_range(run, "test", "accuracy") == saved.ranges["test"]["accuracy"] == (0.25, 0.75)


def test_readings_that_part_at_another_threshold_do_so_in_a_saved_run(tmp_path):
    run = make_unsettled(300, 2)
    readings = [replace(run.scores, values=scale * run.scores.values) for scale in (1, 4)]
    candidates = tuple(replace(one, scores=scores) for one, scores in zip(run.candidates, readings, strict=False))
    write_run(with_questions(replace(run, candidates=candidates), ()), tmp_path / "run")
    saved, rows = read_run(tmp_path / "run"), run.splits["test"]
    assert (saved.origin.trust, at_threshold(saved, 0.95).origin.trust) == ("reconstructed", "unsettled")
    expected = [np.mean((np.diff(one.values[rows])[:, 0] > np.log(19)) == run.labels[rows]) for one in readings]
    assert metric_range(at_threshold(saved, 0.95), "test", "accuracy") == pytest.approx(sorted(expected))


@pytest.mark.parametrize("change", [{"version": 3}, {"level": "subgraph"}, {"task": "ranking"}])
def test_a_newer_run_asks_for_an_upgrade(tmp_path, change):
    write_run(make_run(), tmp_path / "run")
    path = tmp_path / "run" / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UnsupportedError, match="newer bridge-eval"):
        read_run(tmp_path / "run")


@pytest.mark.parametrize("name", ["arrays.npz", "edges.npy"])
def test_one_changed_bit_is_noticed_and_writing_again_repairs_it(tmp_path, name):
    write_run(make_run(), tmp_path / "run")
    content = bytearray((tmp_path / "run" / name).read_bytes())
    content[1000] ^= 1
    (tmp_path / "run" / name).write_bytes(content)
    with pytest.raises(DamagedError, match=f"{name} has changed"):
        read_run(tmp_path / "run")
    write_run(make_run(), tmp_path / "run")
    assert_same(read_run(tmp_path / "run").edges, make_run().edges)


def test_a_copied_folder_opens_without_its_workspace(tmp_path, bridge_home):
    write_run(make_run(), bridge_home / "run")
    shutil.copytree(bridge_home / "run", tmp_path / "copy")
    shutil.rmtree(bridge_home)
    assert_same(read_run(tmp_path / "copy").edges, make_run().edges)


def test_a_file_system_without_links_still_saves(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    write_run(make_run(), tmp_path / "run")
    assert_same(read_run(tmp_path / "run").edges, make_run().edges)


def test_a_folder_of_other_files_is_never_replaced(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="no part of a run"):
        write_run(make_run(), tmp_path / "mine")
    assert (tmp_path / "mine" / "thesis.tex").read_text() == "mine"
    assert not list(tmp_path.glob(".*draft"))


def test_an_absent_or_unwritable_folder_is_an_input_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UnavailableError):
        write_run(make_run(), tmp_path / "file" / "run")
    with pytest.raises(DamagedError, match="cannot be read"):
        read_run(tmp_path / "absent")
