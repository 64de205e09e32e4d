"""Runs side by side: a leaderboard on the rows that all share, and each later run tested against the first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from bridge.analysis.comparison import Comparison, Difference, SliceDifference, compare, compare_slices, worse_slices
from bridge.analysis.series import common_splits, headline_metric, leaderboard
from bridge.analysis.shared_rows import LeftOut, SharedRows, on_shared_rows
from bridge.core.splits import main_split
from bridge.evaluation.headline import with_shared_metric
from bridge.evaluation.results import MAX_LISTED_IDS, Record, Results, question_record
from bridge.evaluation.slice_records import wants_search
from bridge.evaluation.unsettled import ranges
from bridge.metrics.by_split import metric_names


@dataclass(frozen=True, eq=False)
class Pair:
    name_a: str
    name_b: str
    comparison: Comparison  # on the rows that these two share
    slices: list[SliceDifference]  # in the headline metric
    worse: list[SliceDifference] | None  # the slices in which b is significantly worse, if they were searched

    def as_record(self) -> Record:
        found = self.comparison
        return {
            "a": self.name_a,
            "b": self.name_b,
            "n": found.n,
            **{metric: difference_record(test) for metric, test in found.differences.items()},
            **{key: len(rows) if found.has_outcomes else None for key, rows in found.outcomes.items()},
            "left_out": [_left_out_record(part) for part in found.left_out],
            "slices": [_slice_record(part, metric_names(found.a)) for part in self.slices],
            "worse_slices": self.worse and [_slice_record(part, ()) | {"metric": part.metric} for part in self.worse],
        }


@dataclass(frozen=True, eq=False)
class Ranking:
    split: str
    metric: str
    board: pd.DataFrame  # as `leaderboard` returns it
    shared: SharedRows
    pairs: list[Pair]

    def as_record(self) -> Record:
        rows = self.board.reset_index().to_dict("records")
        for row in rows:
            run = self.shared.runs[row["run"]]
            row["ranges"] = ranges(run, self.split, run.task.metrics)
            row["questions"] = [question_record(question) for question in run.origin.questions]
        pairs = [pair.as_record() for pair in self.pairs]
        return {
            "on": self.split,
            "headline_metric": self.metric,
            "leaderboard": rows,
            "left_out": [_left_out_record(part) for part in self.shared.left_out],
            "slices": [{"a": pair["a"], "b": pair["b"], **part} for pair in pairs for part in pair["slices"]],
            "pairs": pairs,
        }


def rank_runs(results: Mapping[str, Results], split: str | None = None, by: Sequence[str] = ()) -> Ranking:
    """Unsettled runs are listed last, and are in no pair."""
    runs = with_shared_metric({name: found.run for name, found in results.items()})
    split = split or main_split(common_splits(list(runs.values())))
    shared = on_shared_rows(runs, split)
    settled = [name for name, run in runs.items() if not run.is_unsettled]
    pairs = []
    for name in settled[1:]:
        found = compare(runs[settled[0]], runs[name], split, names=(settled[0], name))
        worse = worse_slices(found, by) if wants_search(found.a, by) else None
        pairs.append(Pair(settled[0], name, found, compare_slices(found, by), worse))
    return Ranking(split, headline_metric(list(runs.values())), leaderboard(shared.runs, split), shared, pairs)


def difference_record(difference: Difference) -> Record:
    return {key: getattr(difference, key) for key in ("a", "b", "p", "method", "sentence")}


def _left_out_record(part: LeftOut) -> Record:
    return {"run": part.run, "reason": part.reason, "n": len(part.ids), "ids": part.ids[:MAX_LISTED_IDS].tolist()}


def _slice_record(part: SliceDifference, metrics: Sequence[str]) -> Record:
    """Every metric has both values, and the one that was tested has its test too."""
    values = {name: {"a": part.in_a.value_of(name), "b": part.in_b.value_of(name)} for name in metrics}
    return {"by": part.feature, "value": part.label, "n": part.n, **values, part.metric: difference_record(part)}
