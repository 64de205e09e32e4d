import json
import re
import shlex

import pytest
from playwright.sync_api import expect

from bridge.cli import main
from bridge.workspace.runs import kept_checkpoint, list_runs
from tests.browser.driving import click_cell, download, metric, new_page, pick, upload, wait_until_drawn


def start_endless_training(page, name):
    page.get_by_test_id("stSidebar").get_by_text("Training", exact=True).click()
    for label, value in (("Epochs", "100000"), ("Patience", "0"), ("Name of the run", name)):
        box = page.get_by_label(label, exact=True)
        box.fill(value)
        box.press("Enter")
        wait_until_drawn(page)
    page.get_by_role("button", name="Train", exact=False).filter(has_text=re.compile("Train$")).click()
    expect(page.get_by_text(re.compile(r"Epoch ([5-9]|\d[\d,]+) of at most 100,000"))).to_be_visible()
    expect(page.locator(".st-key-loss_curves .mark-line path")).to_have_count(2)


@pytest.mark.parametrize(
    ("dataset", "task", "items"),
    [
        ("demo-digits", "Node labels", "node"),
        ("demo-trade", "Edge labels", "pair"),
        ("demo-shapes", "Graph labels", "graph"),
    ],
)
def test_a_model_is_trained_stopped_and_inspected_at_each_level(page, address, home, monkeypatch, dataset, task, items):
    page.goto(f"{address}/train?dataset={dataset}")
    expect(page.get_by_role("combobox", name="Task")).to_be_visible()
    pick(page, "Task", task)
    start_endless_training(page, f"on {dataset}")
    page.get_by_role("button", name="Stop").last.click()
    page.get_by_text(re.compile("Trained for .* the best on val")).click()
    expect(page.locator(".st-key-loss_curves .mark-line path").first).to_be_visible()

    monkeypatch.setenv("BRIDGE_HOME", str(home))
    assert f"on {dataset}" not in [run.name for run in list_runs().runs]
    page.get_by_role("button", name="Save run").click()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("link", name="Saved as a run")).to_be_visible()
    page.keyboard.press("Escape")
    (saved,) = (run for run in list_runs().runs if run.name == f"on {dataset}")
    expect(metric(page, "Test accuracy")).to_have_text(f"{saved.figures['test']['accuracy']:.3f}")
    checkpoint = download(page, page.get_by_role("button", name="Download checkpoint"))
    assert kept_checkpoint(saved.id).read_bytes() == checkpoint
    click_cell(page, 0, 0, 10 if items == "node" else 3)
    expect(page.locator(".st-key-node_list")).to_contain_text(re.compile(rf"\d+ {items}s? in test"))


def test_training_is_private_outlasts_a_reload_and_is_repeated_by_its_command_and_checkpoint(
    page, browser, address, tmp_path, capsys
):
    page.goto(f"{address}/train?dataset=demo-breast-cancer")
    start_endless_training(page, "long")
    other = new_page(browser)
    other.goto(f"{address}/train?dataset=demo-breast-cancer")
    expect(other.get_by_text("the defaults work")).to_be_visible()
    expect(other.get_by_text("Your trainings")).to_have_count(0)
    other.context.close()
    page.reload()
    expect(page.get_by_role("button", name="Stop").last).to_be_visible()
    page.get_by_role("link", name="Dataset").click()
    expect(metric(page, "Nodes")).to_have_text("569")
    page.get_by_role("link", name="Train").click()
    page.get_by_role("button", name="Stop").last.click()
    accuracy, auc = (metric(page, f"Test {name}").inner_text() for name in ("accuracy", "ROC AUC"))
    (tmp_path / "long.pt").write_bytes(download(page, page.get_by_role("button", name="Download checkpoint")))
    page.get_by_role("button", name="Command").click()
    command = shlex.split(page.get_by_test_id("stCode").last.inner_text())

    assert main([*command[1:], "--json", "--out", str(tmp_path / "again.pt")]) == 0
    repeated = json.loads(capsys.readouterr().out)["splits"]["test"]
    assert (repeated["accuracy"], repeated["roc_auc"]) == pytest.approx((float(accuracy), float(auc)), abs=1e-3)
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Evaluate").click()
    expect(page.get_by_role("combobox", name="Checkpoint", exact=True)).to_have_value("Trained here, 1: long")
    expect(metric(page, "Test ROC AUC")).to_have_text(auc)
    wait_until_drawn(page)
    upload(page, "Upload a checkpoint", tmp_path / "long.pt")
    expect(page.get_by_role("heading", name="long.pt")).to_be_visible()
    expect(metric(page, "Test ROC AUC")).to_have_text(auc)
