"""Which runs enter which mean of a table."""

from dataclasses import fields, replace

import numpy as np
import pytest

from bridge.core import Diagnostic, InputError, MismatchError, MissingError, Run, Scores
from bridge.evaluation.unsettled import with_questions
from bridge.metrics.by_split import metrics_by_split
from tests.metrics.test_known_links import recommender
from tests.runs import TASKS, make_unsettled, with_logits, with_rows, with_split_question
from tests.tables import accuracy, mean_accuracy, means, on_split, table_of


def as_test_rows(run, *, with_ids=False):
    cut = with_rows(run, run.splits["test"]).with_origin(dataset=None)
    return cut if with_ids else replace(cut, ids=np.arange(len(cut.ids)))


def reasons(table):
    return " ".join(map(str, table.notes))


@pytest.mark.parametrize("pattern", ["{}_split{}.pt", "{}, split {}", "{} (fold {})", "{}/split{}/best.pt", "{}_{}"])
def test_names_that_differ_in_a_sign_are_two_models(pattern):
    names = ["GCN", "GCN+", "GCN++", "GCN*", "GCN-", "GCN2", "GCN.large"]
    runs = [[on_split(pattern.format(model, i), i, draw=j) for i in range(3)] for j, model in enumerate(names)]
    found = means(table_of([run for of_model in runs for run in of_model]))
    assert sorted(found.values()) == pytest.approx(sorted(map(mean_accuracy, runs)))


def test_a_digit_of_the_models_name_is_not_taken_for_its_split():
    runs = [on_split(model, i) for model in ("GCN", "GCN2", "lr0.1") for i in range(3)]
    assert set(means(table_of(runs))) == {"GCN", "GCN2", "lr0.1"}
    seeds = [on_split(model, 2, seed=seed) for model in ("GCN", "GCN2") for seed in range(2)]
    assert set(means(table_of(seeds))) == {"GCN", "GCN2"}


def test_the_field_outranks_the_name_and_numbered_runs_are_repeats():
    by_field = [on_split(name, 0, model_name="ours") for name in ("monday", "tuesday")]
    by_word = [on_split(f"gcn_run{i}", 0) for i in range(3)]
    expected = {"ours": mean_accuracy(by_field), "gcn": mean_accuracy(by_word)}
    assert means(table_of(by_field + by_word, "seeds")) == pytest.approx(expected)


@pytest.mark.parametrize(("metric", "counted"), [("mrr", {"a"}), ("recall_at_10", {"a"}), ("roc_auc", {"a", "b"})])
def test_ranks_within_groups_are_not_held_against_ranks_among_all_negatives(metric, counted):
    runs = [
        TASKS[task](model_seed=seed, origin={"name": f"{model}{seed}", "model_name": model, "seed": seed})
        for model, task in (("a", "grouped links"), ("b", "links"))
        for seed in range(2)
    ]
    table = table_of(runs, "seeds", metric=metric)
    assert (set(means(table)), "within its group" in reasons(table)) == (counted, "b" not in counted)


def test_a_saved_run_whose_readings_part_in_the_chosen_metric_has_no_mean():
    """The second reading misses one of the 3 positives, which is under a point of accuracy."""
    labels, runs = (np.arange(600) < 3) * 1, []
    for seed in range(2):
        run = make_unsettled(600, 2, labels=labels, splits={"test": np.arange(600)}, model_seed=seed)
        margins = np.random.default_rng(seed).random(600) - np.where(labels, -1, 9)
        readings = [Scores((margins - shift * (np.arange(600) == 0))[:, None], "logits", 2) for shift in (0, 3)]
        candidates = tuple(replace(one, scores=own) for one, own in zip(run.candidates, readings, strict=False))
        runs.append(with_questions(replace(run, scores=readings[0], candidates=candidates), ()).with_origin(seed=seed))
    assert not table_of(runs, "seeds", saved=True).unsettled()
    found = table_of(runs, "seeds", saved=True, metric="recall").unsettled()
    assert [run.ranges["recall"] for run in found] == [(2 / 3, 1)] * 2


def trained(index, lr=0.01, draw=0, **more):
    plan = {"model": "gcn", "lr": lr, "seed": 0, "split_index": index}
    return on_split(f"GCN, split {index}", index, draw=draw, model_name="GCN", seed=0, model={"plan": plan}, **more)


@pytest.mark.parametrize("draw", [0, 1], ids=["to the same scores", "to other scores"])
def test_a_plan_that_was_trained_twice_counts_once(draw):
    first, again = ([trained(i, draw=each, epoch=10 + each) for i in range(3)] for each in (0, draw))
    table = table_of(first + again, saved=True)
    assert means(table) == pytest.approx({"GCN": mean_accuracy(again)})
    assert sorted(table.left_out) == [f"GCN, split {i} #{i}" for i in range(3)]
    assert "later run" in reasons(table)


def test_configs_part_a_model_only_where_they_differ_on_one_dataset():
    slow, fast = [trained(0), trained(1)], [trained(0, 0.1, 1), trained(1, 0.1, 1)]
    assert means(table_of(slow + fast)) == pytest.approx(
        {"GCN (lr 0.01)": mean_accuracy(slow), "GCN (lr 0.1)": mean_accuracy(fast)}
    )
    tuned = [trained(i, 0.1, data=1, dataset="other") for i in range(2)]
    assert set(means(table_of(slow + tuned))) == {("GCN", "synthetic"), ("GCN", "other")}
    with pytest.raises(MissingError, match="2 different models"):
        table_of([slow[0], fast[1]])


def test_layers_and_thresholds_part_a_model():
    def layers(width):
        return {"layers": [{"type": "GraphConv", "out": width}, {"type": "GraphConv", "out": 3}]}

    runs = [on_split("gcn", i, draw=width, model=layers(width)) for width in (16, 64) for i in range(2)]
    assert set(means(table_of(runs))) == {f"gcn (layers GraphConv {width} + GraphConv)" for width in (16, 64)}
    runs = [on_split("gcn", i, options={"n_classes": 2}, threshold=cut) for cut in (0.2, 0.7) for i in range(2)]
    assert set(means(table_of(runs))) == {"gcn (threshold 0.2)", "gcn (threshold 0.7)"}


def test_a_name_that_was_saved_twice_means_its_latest_run_on_each_split():
    old, new = on_split("gcn", 0, 0.1), [on_split("gcn", i) for i in range(3)]
    table = table_of([old, *new], saved=True)
    assert (means(table), table.left_out) == (pytest.approx({"gcn": mean_accuracy(new)}), ["gcn #0"])


def test_a_copy_counts_once_and_two_files_that_claim_one_place_are_refused():
    runs = [on_split(f"gcn_seed{seed}", 0, seed=seed) for seed in range(2)]
    table = table_of([*runs, runs[0].with_origin(name="gcn_seed7", seed=7)], "seeds")
    assert (means(table), table.left_out) == (pytest.approx({"gcn": mean_accuracy(runs)}), ["gcn_seed7 #2"])
    with pytest.raises(MismatchError, match="same split with the same seed"):
        table_of([*runs, on_split("gcn-seed1", 0, 0.5, seed=1)])
    with pytest.raises(MismatchError, match="same split with the same seed"):
        table_of([*runs, on_split("gcn_seed1", 0, 0.5, seed=1)])


def test_a_training_counts_at_its_best_epoch_on_val():
    signals = {10: 0.5, 20: 3, 30: 1}
    runs = {(i, e): on_split(f"gcn_split{i}_epoch{e}", i, signals[e], epoch=e) for i in range(2) for e in signals}
    table = table_of(runs.values())
    assert (means(table), len(table.left_out)) == (pytest.approx({"gcn": mean_accuracy([runs[0, 20], runs[1, 20]])}), 4)


@pytest.mark.parametrize("mark", [{"notes": ("stopped by hand after 2 epochs",)}, {"model": {"stopped_by_hand": True}}])
def test_a_run_that_was_stopped_by_hand_is_in_no_mean(mark):
    finished = [on_split("gcn", i) for i in range(3)]
    table = table_of([*finished, on_split("gcn", 2, 0.1, **mark), on_split("gcn", 3, 0.1, **mark)], saved=True)
    assert (means(table), table.left_out) == (pytest.approx({"gcn": mean_accuracy(finished)}), ["gcn #3", "gcn #4"])
    assert "stopped by hand" in reasons(table)
    with pytest.raises(MissingError, match=r"two runs.*stopped by hand"):
        table_of([finished[0], on_split("gcn", 1, **mark)])


@pytest.mark.parametrize("cut", [lambda run: run, lambda run: as_test_rows(run, with_ids=True)])
def test_a_model_counts_only_on_the_split_that_it_was_trained_on(cut):
    first = on_split("gcn", 0)
    reused = replace(on_split("gcn", 1), scores=first.scores)
    with pytest.raises(InputError, match="same scores on different splits"):
        table_of([cut(first), cut(reused)])
    with pytest.raises(InputError, match="do not look trained"):
        table_of([cut(first), cut(on_split("gcn", 1, warnings=(Diagnostic("split", "?"),)))])


def test_easy_splits_that_only_one_model_has_do_not_put_it_first():
    lucky = [on_split("lucky", i, signal) for i, signal in enumerate([1, 1, 9, 9])]
    better = [on_split("better", i, 1.4) for i in range(2)]
    assert mean_accuracy(lucky) > mean_accuracy(better)
    table = table_of(lucky + better)
    assert table.ranking.models == ["better", "lucky"]
    assert means(table)["lucky"] == pytest.approx(mean_accuracy(lucky[:2]))
    assert table.left_out == ["lucky #2", "lucky #3"]
    assert "Splits are missing for better" in reasons(table)
    kept = table_of(lucky + better, all_splits=True)
    assert (means(kept)["lucky"], kept.left_out) == (pytest.approx(mean_accuracy(lucky)), [])
    assert [row[1].remark for row in kept.rows] == ["", "(2 runs)"]
    assert kept.frame()["standing"].tolist() == ["best", "tied"]


def test_every_run_is_in_one_mean_or_named_whatever_the_order():
    random = np.random.default_rng(0)
    keys = [(model, data, i, seed) for model in "abc" for data in range(2) for i in range(4) for seed in range(2)]
    pool = {key: on_split(key[0], key[2], data=key[1], seed=key[3], dataset=f"d{key[1]}") for key in keys}
    for _ in range(12):
        given = [pool[key] for key in keys if random.random() < 0.6]
        table = table_of(given)
        counted = table.runs_frame()
        assert sorted(int(name.split("#")[1]) for name in [*counted["run"], *table.left_out]) == [*range(len(given))]
        assert counted.groupby(["dataset", "model"])["split"].apply(frozenset).groupby("dataset").nunique().eq(1).all()
        counted["value"] = [accuracy(given[int(name.split("#")[1])]) for name in counted["run"]]
        expected = counted.groupby(["model", "dataset", "split"])["value"].mean().groupby(["model", "dataset"]).mean()
        assert means(table) == pytest.approx(expected.to_dict())
        assert table_of(given[::-1]).markdown() == table.markdown()


@pytest.mark.parametrize("cut", [lambda run: run, as_test_rows, lambda run: as_test_rows(run, with_ids=True)])
@pytest.mark.parametrize("numbered", [True, False])
def test_the_users_own_splits_are_known_by_their_rows(cut, numbered):
    runs = {
        model: [on_split(model, i, dataset=None, split_index=i if numbered else None) for i in range(3)]
        for model in ("gcn", "gat")
    }
    table = table_of(map(cut, runs["gcn"] + runs["gat"][::-1]), "splits")
    assert means(table) == pytest.approx({model: mean_accuracy(its) for model, its in runs.items()})
    assert table.as_record()["pairs"][0]["accuracy"]["method"].endswith("over 3 splits")


def test_a_file_of_test_rows_shares_its_split_with_a_whole_run():
    whole, cut = [on_split("gcn", i) for i in range(2)], [on_split("gat", i) for i in range(2)]
    table = table_of([*whole, *(as_test_rows(run, with_ids=True) for run in cut)])
    assert means(table) == pytest.approx({"gcn": mean_accuracy(whole), "gat": mean_accuracy(cut)})


@pytest.mark.parametrize("dataset", ["graph.npz", None])
@pytest.mark.parametrize("n_changed", [1, 300])
def test_other_labels_are_never_averaged_under_one_name(dataset, n_changed):
    first = [on_split("gcn", i, dataset=dataset) for i in range(2)]
    labels = np.where(np.arange(300) < n_changed, (first[0].labels + 1) % 3, first[0].labels)
    second = [on_split("gcn", i, dataset=dataset, options={"labels": labels}) for i in (2, 3)]
    table = table_of(first + second)
    assert sorted(means(table).values()) == pytest.approx(sorted(map(mean_accuracy, (first, second))))
    assert "differ in their labels" in reasons(table)


@pytest.mark.parametrize("cut", [lambda run: run, as_test_rows])
@pytest.mark.parametrize("pattern", ["{0}/{1}_split{2}.npz", "{1}/{0}/split{2}.npz", "{1}_{0}_split{2}.npz"])
def test_the_words_that_go_with_the_labels_name_the_datasets(cut, pattern):
    runs = {
        (model, name): [on_split(pattern.format(name, model, i), i, data=data, dataset=None) for i in range(2)]
        for data, name in enumerate(["city-roads", "shops"])
        for model in ("gcn", "gat_v2")
    }
    given = [cut(run) for its in runs.values() for run in its]
    expected = {cell: mean_accuracy(its) for cell, its in runs.items()}
    assert means(table_of(given)) == pytest.approx(expected)
    stray = on_split("gcn", 0, data=7, dataset=None)
    assert means(table_of([*given, stray])) == pytest.approx(expected | {("gcn", "Own labels"): accuracy(stray)})


def test_hard_predictions_are_not_ranked_by_their_accuracy_against_an_auc():
    def run(name, index, signal, **options):
        return on_split(name, index, signal, dataset="tolokers", options={"n_classes": 2} | options)

    runs = [run("hard", i, 4, kind="classes") for i in range(2)] + [run("ranker", i, 0.5) for i in range(2)]
    table = table_of(runs)
    assert table.frame()[["model", "metric"]].to_numpy().tolist() == [["ranker", "roc_auc"], ["hard", "roc_auc"]]
    assert table.rows[1][1].text == "undefined"
    assert table_of(runs, metric="accuracy").ranking.models == ["hard", "ranker"]


@pytest.mark.parametrize("doubt", ["recipe", "split"])
def test_a_model_with_an_unsettled_run_has_no_mean_and_costs_the_others_no_split(doubt):
    unsettled = on_split("gcn", 2, make=make_unsettled)
    gcn = [on_split("gcn", i, model=unsettled.origin.model) for i in range(3)]
    last = unsettled if doubt == "recipe" else with_split_question(gcn[2])
    sage = [on_split("sage", i) for i in range(3)]
    table = table_of([*gcn[:2], last, *sage])
    assert means(table) == {"sage": pytest.approx(mean_accuracy(sage))}
    assert (table.rows[1][1].text, table.as_record()["pairs"]) == ("unsettled", [])
    assert means(table_of([*gcn[:2], last])) == {}
    assert means(table_of([last, *gcn])) == {"gcn": pytest.approx(mean_accuracy(gcn))}


@pytest.mark.parametrize("task", TASKS)
def test_every_task_has_a_mean_over_its_splits(task):
    runs = [on_split("model", i, make=TASKS[task]) for i in range(2)]
    expected = np.mean([metrics_by_split(run)["test"].value(run.headline_metric) for run in runs])
    assert means(table_of(runs, "splits")) == {"model": pytest.approx(expected)}


@pytest.mark.parametrize(("across", "other"), [("splits", "seeds"), ("seeds", "splits")])
def test_a_mean_over_what_does_not_vary_is_refused_with_the_flag_that_fits(across, other):
    runs = [on_split("gcn", 0, seed=i) if other == "seeds" else on_split("gcn", i) for i in range(2)]
    with pytest.raises(MissingError, match=f"--across {other}"):
        table_of(runs, across)


def test_each_unseeded_recording_of_one_script_counts_until_the_script_is_edited():
    def recorded(draw, digest):
        run = on_split("train.py", 0, draw=draw, model_name="train", epoch=draw, files=(("train.py", digest),))
        return Run(**{field.name: getattr(run, field.name) for field in fields(run)}, curves={})

    runs = [recorded(0, "before"), *(recorded(draw, "after") for draw in (1, 2, 3))]
    table = table_of(runs, "seeds", saved=True)
    assert (means(table), table.left_out) == (pytest.approx({"train": mean_accuracy(runs[1:])}), ["train.py #0"])


def test_a_run_without_the_rows_that_most_have_is_named():
    runs, odd = [on_split("gcn", i) for i in range(2)], on_split("gat", 0)
    table = table_of([*runs, with_rows(odd, odd.splits["val"])])
    assert (means(table), table.left_out) == (pytest.approx({"gcn": mean_accuracy(runs)}), ["gat #2"])
    with pytest.raises(MissingError, match="no all rows"):
        table_of(runs, on="all")


def test_a_leak_is_said_beside_the_table():
    runs = [on_split("gcn", i) for i in range(2)]
    leaky = replace(runs[1], splits=runs[1].splits | {"test": runs[1].splits["train"]})
    assert (reasons(table_of(runs)), "leak was found in runs of gcn" in reasons(table_of([runs[0], leaky]))) == (
        "",
        True,
    )


@pytest.mark.parametrize(("metric", "counted"), [("mrr", {"a"}), ("ndcg_at_10", {"a"}), ("roc_auc", {"a", "b"})])
def test_ranks_without_the_known_links_are_not_held_against_ranks_with_them(metric, counted):
    whole = recommender()[0]
    test_rows = replace(with_rows(whole, rows := whole.splits["test"]), groups=whole.groups[rows])
    runs = [
        with_logits(run, run.scores.values + seed).with_origin(name=f"{model}{seed}", model_name=model, seed=seed)
        for model, run in (("a", whole), ("b", test_rows))
        for seed in range(2)
    ]
    table = table_of(runs, "seeds", metric=metric)
    assert (set(means(table)), "known links" in reasons(table)) == (counted, "b" not in counted)
