import json
from dataclasses import replace

import numpy as np
import pytest

from bridge.analysis.pairing import split_key
from bridge.core import GraphTypes, Origin, Predictions, Scores
from bridge.core.task import LINK_CLASSES
from bridge.evaluation.expected_scores import parse_expected
from bridge.evaluation.results import Results
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.known_links import known_links
from tests.runs import with_rows


def pairs_run(true, false, **fields):
    """The true pairs are train's, and the negatives test's."""
    n, rows = len(true), np.arange(len(true) + len(false))
    scores = Scores(np.zeros((len(rows), 1)), "logits", 2)
    splits, origin = {"train": rows[:n], "test": rows[n:]}, Origin("model", "scored")
    run = Predictions(scores, (rows < n).astype(int), splits, np.array(true + false), LINK_CLASSES, origin, rows[:n])
    return replace(run, level="edge", **fields)


def known_pairs(run):
    return [tuple(pair) for pair in run.ids[known_links(run)].tolist()]


def recommender():
    """20 users and 30 items, each numbered from 0. Test lists every item, and the model loves those seen in train."""
    random = np.random.default_rng(0)
    state = random.choice(3, size=600, p=[0.7, 0.2, 0.1])  # never, in train, in test
    every, seen = np.column_stack(np.divmod(np.arange(600), 30)), state == 1
    run = pairs_run(every[seen].tolist(), every.tolist())
    labels = np.r_[np.ones(seen.sum()), state == 2].astype(int)
    logits = np.r_[np.ones(seen.sum()), random.normal(size=600) + 3 * seen + (state == 2)]
    run = replace(run, labels=labels, scores=Scores(logits[:, None], "logits", 2), groups=run.ids[:, 0])
    return run, run.splits["test"][~seen]


@pytest.mark.parametrize("has_groups", [True, False])
def test_ranks_are_those_of_a_file_without_the_known_links(has_groups):
    run, unseen = recommender()
    run = run if has_groups else replace(run, groups=None)

    def alone(rows):
        part = replace(with_rows(run, rows), groups=run.groups[rows] if has_groups else None)
        return metrics_by_split(part)["test"]

    found, clean, as_listed = (
        json.loads(Results(run).as_json())["splits"]["test"],
        alone(unseen),
        alone(run.splits["test"]),
    )
    assert (found["n"], found["known_links"]) == (600, 600 - len(unseen))
    for name in ("mrr", "hits_at_10", *(("ndcg_at_10", "map_at_20", "recall_at_10") if has_groups else ())):
        assert found[name] == pytest.approx(clean.value(name))
        assert found["unfiltered"][name] == pytest.approx(as_listed.value(name))
    assert found["mrr"] > found["unfiltered"]["mrr"]
    for mrr, matches in ((found["mrr"], True), (found["unfiltered"]["mrr"], True), (0.999, False)):
        assert parse_expected(f"test.mrr={mrr:.5f}").is_reproduced(run) == matches


def test_a_pair_is_not_its_reverse_unless_the_graph_is_undirected():
    run = pairs_run([(3, 5), (1, 2)], [(5, 3), (1, 2), (0, 4), (4, 0), (0, 1), (0, 2)])
    assert known_pairs(run) == [(1, 2)]
    directed = replace(run, node_ids=np.arange(6), edges=np.array([[0], [4]]))
    assert known_pairs(directed) == [(1, 2), (0, 4)]
    assert known_pairs(replace(directed, edges=np.array([[0, 4], [4, 0]]))) == [(5, 3), (1, 2), (0, 4), (4, 0)]


def test_only_the_edges_of_the_predicted_relation_are_known():
    buys, views = ("user", "buys", "item"), ("user", "views", "item")
    types = GraphTypes(("user", "item"), (3, 3), (views, buys), (1, 1), buys)
    graph = {"node_ids": np.r_[0:3, 0:3], "types": types, "edges": np.array([[0, 1], [3 + 1, 3 + 2]])}
    assert known_pairs(pairs_run([(2, 0)], [(0, 1), (1, 2), (2, 1), (0, 2)], **graph)) == [(1, 2)]


def test_a_link_of_another_relation_is_a_real_negative():
    relations = np.array(["born in", "died in", "born in"], dtype=np.dtypes.StringDType())
    run = pairs_run([(0, 1)], [(0, 1), (0, 1)], columns={"relation": relations})
    assert known_links(run).tolist() == [False, False, True]


def test_where_links_come_again_only_one_at_the_same_time_is_known():
    once = pairs_run([(0, 1), (0, 2)], [(0, 1), (0, 1)], times=np.array([1.0, 2, 2, 3]))
    assert known_links(once).tolist() == [False, False, True, True]
    again = replace(once, ids=np.array([(0, 1)] * 4))
    assert known_links(again).tolist() == [False, False, True, False]


def test_negatives_that_are_all_edges_are_a_class_of_edges():
    run = pairs_run([(0, 1)], [(1, 2), (2, 3)])
    assert known_pairs(replace(run, node_ids=np.arange(4), edges=run.ids.T)) == []


def test_a_run_that_was_saved_unfiltered_stays_so():
    assert not known_links(recommender()[0].with_origin(filters_known_links=False)).any()


def test_a_sweep_ranks_runs_together_only_if_they_leave_out_the_same_links():
    run = pairs_run([(0, 1)], [(1, 2), (2, 3), (0, 3)])
    other_edge, negative = (replace(run, node_ids=np.arange(4), edges=np.array([[1], [end]])) for end in (3, 2))
    assert split_key(run, "test") == split_key(other_edge, "test") != split_key(negative, "test")
