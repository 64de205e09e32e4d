"""A server that holds a script, a recorded training, and a notebook's dashboard."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from playwright.sync_api import expect
from sklearn.metrics import accuracy_score
from torch_geometric.data import Data
from torch_geometric.nn import GCN

from bridge.report import report
from tests.browser.driving import chart, metric, open_tab, server, upload
from tests.capture.checking import train, true_results
from tests.capture.scripts import toy


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(Path(toy.__file__).parent, tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


def test_a_visitor_uploads_checkpoints_of_the_served_script(page, folder, bridge_home):
    train("several_models.py")
    shutil.copy("width8_run3.pt", "mine.pt")
    with server(bridge_home, "--script", folder / "several_models.py") as address:
        page.goto(address)
        expect(page.get_by_text("Upload a checkpoint of several_models.py")).to_be_visible()
        upload(page, "Upload a checkpoint", "width4_run1.pt")
        expect(metric(page, "Test accuracy")).to_have_text(f"{true_results('width4_run1')['accuracy']:.3f}")
        expect(page.get_by_text("verified", exact=True).first).to_be_visible()
        open_tab(page, "Where it fails")
        expect(page.get_by_role("combobox", name="Slice by")).to_have_value("degree")
        upload(page, "Upload a checkpoint", "mine.pt")
        page.get_by_role("button", name="Split 2").click()
        open_tab(page, "Overview")
        expect(metric(page, "Test accuracy")).to_have_text(f"{true_results('width8_run3')['accuracy']:.3f}")


def test_the_command_that_run_prints_opens_its_curves_and_both_epochs(page, folder, bridge_home):
    done = subprocess.run([sys.executable, "-m", "bridge", "run", "tested_last.py"], capture_output=True, text=True)
    flags = done.stderr.partition("bridge-eval serve ")[2].split()
    with server(bridge_home, *flags) as address:
        page.goto(address)
        expect(metric(page, "Test accuracy")).to_have_text(f"{true_results()['accuracy']:.3f}")
        page.get_by_text("Last, epoch 29", exact=True).click()
        expect(page.get_by_text("Outputs: Last, epoch 29.")).to_be_visible()
        open_tab(page, "Training")
        expect(chart(page, "learning-Accuracy")).to_be_visible()


def test_a_notebook_opens_the_dashboard_on_its_model(page, bridge_home):
    (x, y, edges), (train_mask, val_mask, test_mask) = toy.graph(), toy.masks()
    data, model = Data(x, edges, y=y, train_mask=train_mask, val_mask=val_mask, test_mask=test_mask), GCN(100, 8, 2, 3)
    dashboard = report(model, data).dashboard()
    try:
        page.goto(dashboard.url)
        with torch.no_grad():
            accuracy = accuracy_score(y[test_mask], model(x, edges)[test_mask].argmax(1))
        expect(metric(page, "Test accuracy")).to_have_text(f"{accuracy:.3f}")
    finally:
        dashboard.close()
    assert not bridge_home.exists()
