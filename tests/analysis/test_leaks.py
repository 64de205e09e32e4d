from dataclasses import replace

import numpy as np
import pytest

from bridge.evaluation.results import Results
from tests.runs import TASKS, make_links, make_run, make_unsettled

LEAKS = {"future", "future_edges", "shared_groups", "overlap", "duplicates"}


def leaks(run):
    return {warning.code: warning.message for warning in Results(run).warnings if warning.code in LEAKS}


def by_split(run, train=0.0, val=1.0, test=2.0):
    values = np.zeros(len(run.labels))
    for name, value in {"train": train, "val": val, "test": test}.items():
        values[run.splits[name]] = value
    return values


@pytest.mark.parametrize("make", [make_run, *TASKS.values()], ids=["classes", *TASKS])
def test_train_rows_that_are_dated_after_test_begins_are_counted(make):
    run = replace(make(), edges=None)
    times = by_split(run)
    assert not leaks(replace(run, times=times))
    rows = run.train_nodes[run.labels[run.train_nodes] == 1] if run.task.is_links else run.train_nodes
    times[rows[:7]] = 2.5
    assert f"test begins at 2, and 7 of the {len(rows)} train" in leaks(replace(run, times=times))["future"]


def test_a_shared_day_at_the_cut_and_undated_rows_are_no_leak():
    run = make_run(edges=None)
    times = by_split(run, train=1)
    times[::3] = np.nan
    assert not leaks(replace(run, times=times))


def test_a_val_split_that_is_mixed_with_train_is_named():
    run = make_run(edges=None)
    assert "val begins at 0" in leaks(replace(run, times=by_split(run, train=1, val=0)))["future"]


def test_the_times_of_sampled_negatives_say_nothing():
    run = make_links()
    assert not leaks(replace(run, times=np.where(run.labels == 1, by_split(run), np.arange(300) % 3)))


def test_a_pair_that_comes_again_later_is_neither_an_overlap_nor_a_duplicate():
    run = make_links(ids=np.tile([[1, 2]], (300, 1)))
    assert leaks(run).keys() == {"overlap", "duplicates"}
    assert not leaks(replace(run, times=by_split(run) + np.arange(300) / 300))


def test_train_nodes_that_are_joined_to_the_test_period_are_counted():
    run = make_run()
    run, train, test = replace(run, times=by_split(run)), set(run.train_nodes), set(run.splits["test"])
    joined = {a for edge in run.edges.T for a, b in (edge, edge[::-1]) if a in train and b in test}
    assert leaks(run)["future_edges"].startswith(f"{len(joined)} of the 120 train nodes")
    assert not leaks(run.with_origin(model={"plan": {}}))
    cut = replace(run, edges=run.edges[:, ~np.isin(run.edges, run.splits["test"]).any(axis=0)])
    assert not leaks(cut)
    edge_times = np.zeros(cut.edges.shape[1])
    edge_times[np.isin(cut.edges, run.train_nodes).all(axis=0).argmax()] = 2
    assert leaks(replace(cut, edge_times=edge_times))["future_edges"].startswith("2 of the 120")


def test_groups_on_both_sides_are_named_but_not_the_users_of_ranked_links():
    run = make_run()
    groups = (by_split(run) * 10 + np.arange(300) % 10).astype(int).astype(np.dtypes.StringDType())
    groups[::7] = ""
    assert not leaks(replace(run, groups=groups))
    groups[run.splits["test"][:3]] = "4"
    assert leaks(replace(run, groups=groups))["shared_groups"].startswith("Train and test share 1 group (4), with 3 of")
    assert not leaks(make_links(groups=np.arange(300) % 10))


def test_leaks_are_told_of_an_unsettled_run_too():
    run = make_unsettled(times=np.arange(300.0), groups=np.arange(300) % 9)
    assert leaks(run).keys() == {"future", "shared_groups"}


def test_a_pair_under_another_relation_is_another_fact():
    run = make_links()
    train, test = (rows[run.labels[rows] == 1] for rows in (run.train_nodes, run.splits["test"]))
    ids, relations = run.ids.copy(), np.zeros(300, dtype=int)
    ids[test[:4]], relations[test[:4]] = ids[train[0]], [1, 2, 3, 4]
    assert not leaks(replace(run, ids=ids, columns={"relation": relations}))
    relations[test[:4]] = [0, 2, 2, 4]
    found = leaks(replace(run, ids=ids, columns={"relation": relations}))
    assert "train and test share 1 pair" in found["overlap"] and found["duplicates"].startswith("1 row in test")
