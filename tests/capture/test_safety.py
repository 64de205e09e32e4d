"""A captured script changes none of the user's files, and never outlives the command."""

import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

from bridge.capture.inside import landlock
from bridge.capture.messages import Script
from bridge.capture.process import ScriptProcess

DESTRUCTIVE = """
import glob, os, pathlib, shutil, sqlite3, tempfile
import numpy as np

open("kept.txt", "a").write(" and more")
assert open("kept.txt").read() == "first and more"
np.save("results/scores.npy", [2])
assert np.load("results/scores.npy") == [2]
os.makedirs("new/deeper")
pathlib.Path("new/deeper/a.txt").write_text("a")
os.replace("results/old.txt", "new/b.txt")
assert sorted(glob.glob("new/**/*.txt", recursive=True)) == ["new/b.txt", "new/deeper/a.txt"]
assert os.listdir("results") == ["scores.npy"]
shutil.copytree("new", "copied")
shutil.rmtree("results")
assert not os.path.exists("results")
os.mkdir("results")
assert os.listdir("results") == []
pathlib.Path("link.txt").write_text("through a link")
os.remove("kept.txt")
with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile(dir=".") as file:
    pathlib.Path(folder, "c").touch()
sqlite3.connect("log.db").execute("create table runs (name)")
os.chdir("copied")
assert open("deeper/a.txt").read() == "a" and os.path.exists("../toy.py") and os.getcwd().endswith("copied")
print("as if it had")
"""


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def last_lines(source):
    Path("script.py").write_text(source)
    process = ScriptProcess(Script(Path("script.py")))
    process.run(is_patient=False)
    return process.failure().last_lines


@pytest.fixture
def files(folder):
    Path("results").mkdir()
    for name in ("kept.txt", "results/old.txt", "results/scores.npy", "script.py"):
        Path(name).write_text("first")
    Path("link.txt").symlink_to("kept.txt")
    return folder


def test_a_script_sees_its_own_changes_and_nobody_else_does(files):
    before = contents(files)
    assert last_lines(DESTRUCTIVE) == ("as if it had",)
    assert contents(files) == before | {files / "script.py": DESTRUCTIVE.encode()}


@pytest.mark.parametrize("has_landlock", [True, False])
def test_a_shell_command_deletes_nothing(files, has_landlock, monkeypatch):
    if not has_landlock:
        Path("site").mkdir()
        Path("site/sitecustomize.py").write_text(f"import {landlock.__name__} as m; m._LEAST_VERSION = 1000")
        monkeypatch.setenv("PYTHONPATH", f"{files / 'site'}:{Path(__file__).parents[2]}")
    lines = last_lines("import os\nos.system('rm kept.txt; echo lost > results/old.txt')")
    assert Path("kept.txt").read_text() == Path("results/old.txt").read_text() == "first"
    assert has_landlock or "runs no shell command" in lines[-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("print('loading')\nopen('data.csv')", ["failed before", "loading", "line 2", "FileNotFoundError"]),
        ("def broken(:", ["failed before", "SyntaxError"]),
        ("import os\nprint('last words')\nos._exit(3)", ["failed before", "last words"]),
        ("input('Go on? ')", ["failed before", "EOFError"]),
        ("print('all done')", ["never calls a torch model", "all done"]),
        ("import time\nprint('waiting')\ntime.sleep(1000)", ["seems to hang", "time.sleep(1000)", "--script-timeout"]),
    ],
)
def test_a_script_that_shows_no_model_gets_a_short_message_with_its_last_lines(folder, bridge_eval, source, words):
    Path("script.py").write_text(source)
    torch.save(torch.nn.Linear(2, 2).state_dict(), "model.pt")
    timeout = 4 if "sleep" in source else 60
    outcome = bridge_eval("evaluate", "model.pt", "--script", "script.py", "--script-timeout", timeout)
    assert (outcome.status, outcome.out) == (2, "")
    assert [word for word in words if word not in outcome.err] == []
    assert len(outcome.err.splitlines()) <= 10 and "bridge/capture" not in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize("command", [["serve", "--script"], ["run"]], ids=["captured", "recorded"])
def test_the_script_dies_with_a_command_that_is_killed(folder, command):
    Path("script.py").write_text("import time\nprint('started', flush=True)\ntime.sleep(1000)")
    parent = psutil.Popen([sys.executable, "-m", "bridge", *command, "script.py"], stdout=subprocess.DEVNULL)
    n_expected, deadline = 2 if command == ["run"] else 4, time.monotonic() + 60  # each script has its guard
    while len(children := parent.children(recursive=True)) < n_expected and time.monotonic() < deadline:
        time.sleep(0.1)
    assert len(children) == n_expected
    parent.kill()
    parent.wait()
    while (alive := [child for child in children if _is_alive(child)]) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert alive == []


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
