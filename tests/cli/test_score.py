import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

import bridge
from bridge.workspace.runs import find_run, list_runs, load_run

FOUR = "label,logit,split\n0,-2,test\n0,-1,test\n1,-0.5,test\n1,3,test\n0,-1,val\n"


@pytest.fixture
def four(bridge_eval):
    Path("four.csv").write_text(FOUR)
    return "four.csv"


def test_json_is_strict_repeatable_and_null_where_undefined(bridge_eval, four):
    first = bridge_eval("score", four, "--json")
    test, val = (first.json["splits"][split] for split in ("test", "val"))
    assert (test["n"], test["accuracy"], test["roc_auc"], test["confusion"]) == (4, 0.75, 1.0, [[2, 0], [1, 1]])
    assert (val["roc_auc"], val["intervals"]["roc_auc"], first.json["trust"]) == (None, None, "scored")
    assert bridge_eval("score", four, "--json").out == first.out


def test_the_table_says_why_a_figure_is_undefined(bridge_eval, four):
    out = bridge_eval("score", four).out
    assert "0.7500" in out
    assert "undefined: only one class is present" in out


@pytest.mark.parametrize(
    ("floors", "status"),
    [
        (["test.accuracy=0.75"], 0),
        (["test.accuracy=75%", "test.roc_auc=1"], 0),
        (["test.accuracy=0.7", "test.f1=0.7"], 1),
        (["test.accuracy=0.7501"], 1),
        (["val.roc_auc=0"], 1),
        (["train.accuracy=0"], 1),
        (["test.acuracy=0.5"], 2),
        (["test.accuracy=high"], 2),
    ],
)
def test_min_fails_on_a_figure_that_is_lower_or_undefined(bridge_eval, four, floors, status):
    outcome = bridge_eval("score", four, "--json", *(word for floor in floors for word in ("--min", floor)))
    assert outcome.status == status
    assert bool(outcome.err) == bool(status)


def test_a_refusal_is_one_line_with_status_2(bridge_eval):
    outcome = bridge_eval("score", "absent.csv", "--json")
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert "no file at absent.csv" in outcome.err


def test_a_report_never_replaces_the_input(bridge_eval, four):
    assert bridge_eval("score", four, "--report", four).status == 2
    assert Path(four).read_text() == FOUR


@pytest.mark.slow
def test_a_run_is_saved_and_reported(bridge_eval, four):
    assert bridge_eval("score", four, "--save", "mine", "--report", "out/report.html").status == 0
    assert [(run.name, run.figures["test"]["accuracy"]) for run in list_runs().runs] == [("mine", 0.75)]
    assert "<b>0.750</b>" in Path("out/report.html").read_text()


def test_class_names_cannot_drive_the_terminal(bridge_eval):
    labels = np.arange(60) % 2
    bridge.export("\x1b[2J.npz", np.zeros((60, 2)), labels, class_names=["\x1b[31mred", "b"])
    outcome = bridge_eval("score", "\x1b[2J.npz")
    assert outcome.status == 0
    assert "\x1b" not in outcome.out


@pytest.mark.slow
def test_scoring_a_table_imports_no_heavy_library(four):
    script = "import sys; from bridge.cli import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script, "score", four], capture_output=True, text=True, check=True)
    assert "0.7500" in done.stdout
    assert not {"torch", "sklearn", "streamlit", "dgl"} & set(done.stderr.split())


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--json", "--help"])
def test_rich_is_imported_only_to_print_for_a_person(four, flag):
    command = [sys.executable, "-X", "importtime", "-m", "bridge", "score", four, flag]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "bridge.cli.terminal" in imported
    assert not {"rich", "jinja2"} & set(imported)


@pytest.mark.slow
def test_a_threshold_gives_its_figures_leads_the_report_and_is_saved(bridge_eval):
    random = np.random.default_rng(0)
    labels = (random.random(400) < 0.1).astype(int)
    scores = (0.2 * labels + random.beta(2, 9, 400)).clip(0, 1)
    np.savez("p.npz", probability=scores, label=labels)
    found = bridge_eval("score", "p.npz", "--threshold", 0.3, "--json", "--save", "p", "--report", "p.html").json
    assert found["splits"]["all"]["f1"] == pytest.approx(f1_score(labels, scores > 0.3))
    assert (found["threshold"], found["warnings"]) == (0.3, [])
    assert [found["kind"] for found in bridge_eval("score", "p.npz", "--json").json["warnings"]] == ["threshold"]
    assert re.search("<h2>(.*?)</h2>", Path("p.html").read_text().rpartition("<main>")[2])[1] == "Thresholds"
    assert load_run(find_run("p")).origin.threshold == 0.3
    assert bridge_eval("score", "p.npz", "--threshold", 30).status == 2


@pytest.mark.slow
@pytest.mark.parametrize(("given", "expected"), [(None, "PASSIVE"), ("ACTIVE", "ACTIVE")])
def test_threads_are_told_to_sleep_before_torch_could_read_it_unless_the_user_chose(given, expected):
    script = (
        "import os, sys; from bridge.cli import main; main(['score', 'absent.csv']);"
        "print(os.environ['OMP_WAIT_POLICY'], 'torch' in sys.modules)"
    )
    others = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    environment = others | ({"OMP_WAIT_POLICY": given} if given else {})
    printed = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True).stdout
    assert printed.split() == [expected, "False"]


@pytest.mark.parametrize("coded_in", ["nodes.csv", "split.csv"])
def test_a_graph_or_a_split_is_never_sent_to_the_controls_of_a_predictions_file(bridge_eval, coded_in):
    Path("z.csv").write_text("id,logit\na,1.5\nb,-2\nc,0.5\n")
    Path("edges.csv").write_text("source,target\na,b\nb,c\n")
    for name in ("nodes.csv", "split.csv"):
        parts = (0, 1, 2) if name == coded_in else ("train", "val", "test")
        Path(name).write_text("id,label,split\na,1,{}\nb,0,{}\nc,1,{}\n".format(*parts))
    said = bridge_eval("score", "z.csv", "--dataset", "nodes.csv", "--edges", "edges.csv", "--splits", "split.csv").err
    assert said.startswith(f"bridge-eval: {coded_in}")
    assert "'split' holds '0', '1', '2'" in said
    assert ("train, val" in said, "--split-" in said, "Say what each means" in said) == (True, False, False)
