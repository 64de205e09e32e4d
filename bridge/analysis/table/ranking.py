"""From runs to the numbers of a table: its columns, the best model of each, and the mean ranks."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bridge.analysis.comparison import Difference
from bridge.analysis.series import shared_headline
from bridge.analysis.significance import LEVEL
from bridge.analysis.table.cells import Across, Cell
from bridge.analysis.table.entries import Entry
from bridge.analysis.table.grouping import lay_out
from bridge.analysis.table.pair_tests import METHODS, NO_TEST, PAIRED, pair_tests
from bridge.analysis.table.selection import Selection, select_runs
from bridge.core import InputError, MissingError, counted, some
from bridge.core.splits import BY_INTEREST
from bridge.io.run_names import natural_key
from bridge.metrics.table import METRICS

BaselineFitter = Callable[[Entry, str], Mapping[str, Entry]]  # from a run and a metric to its split's baselines
_DECIMALS = 12  # to which means are rounded for ranking, so that the order of a sum breaks no tie


@dataclass(frozen=True, eq=False)
class Column:
    dataset: str
    selection: Selection
    cells: dict[str, Cell]  # by model, the best first
    methods: list[str]  # of its tests
    knows_train_size: bool

    @property
    def metric(self) -> str:
        return self.selection.metric

    @property
    def on(self) -> str:
        return self.selection.on

    @property
    def best(self) -> str:
        return next(iter(self.cells))

    def merit(self, model: str) -> float:
        """Higher is better, and NaN where the model has no mean."""
        return _merit(self.cells[model]) if model in self.cells else math.nan


@dataclass(frozen=True, eq=False)
class Ranking:
    entries: list[Entry]
    across: Across
    columns: list[Column]
    models: list[str]  # the best first, and the baselines last
    baselines: list[str]
    mean_ranks: dict[str, float]  # of the models that have a mean on each of `ranked_on`
    ranked_on: list[str]
    parted: list[str]  # columns that would be one if their labels agreed


def rank_models(
    entries: Sequence[Entry],
    across: Across = "both",
    *,
    on: str | None = None,
    metric: str | None = None,
    all_splits: bool = False,
    fit_baselines: BaselineFitter | None = None,
) -> Ranking:
    """`metric` heads every column whose task has it. With `all_splits`, a model keeps the splits that others lack."""
    if metric and entries and not any(entry.has_metric(metric) for entry in entries):
        usual = some(next(iter(entries[0].abstract.values.values())))
        raise InputError(f"These runs have no {METRICS[metric].title}.", f"Choose from {usual}.", options=["--metric"])
    if on and not any(on in entry.abstract.sizes for entry in entries):
        parts = dict.fromkeys(part for entry in entries for part in entry.abstract.sizes)
        raise MissingError(f"These runs have no {on} rows.", f"Choose from {some(parts)}.", options=["--on"])
    layout, parted = lay_out(entries)
    selections = {}
    for dataset, by_model in layout.items():
        members = [entry for runs in by_model.values() for entry in runs]
        selections[dataset] = select_runs(
            by_model, on or _usual_part(members), _metric(members, metric), all_splits=all_splits
        )
    models = list(dict.fromkeys(model for by_model in layout.values() for model in by_model))
    _check_some_mean(list(selections.values()), models, across)
    columns = [_column(dataset, selection, models, across, fit_baselines) for dataset, selection in selections.items()]
    baselines = list(
        dict.fromkeys(name for column in columns for name in column.cells if name not in layout[column.dataset])
    )
    models = [model for model in models if any(model in kept.counted | kept.unsettled for kept in selections.values())]
    mean_ranks, ranked_on = _mean_ranks(columns, models, baselines)
    n_means = Counter(model for column in columns for model, cell in column.cells.items() if cell.spread.n)
    models.sort(key=lambda model: (mean_ranks.get(model, math.inf), -n_means[model], natural_key(model)))
    return Ranking(list(entries), across, columns, [*models, *baselines], baselines, mean_ranks, ranked_on, parted)


def _usual_part(entries: Sequence[Entry]) -> str:
    """The most telling rows that most of the runs have."""
    counts = Counter(part for entry in entries for part in entry.abstract.sizes)
    return max(BY_INTEREST, key=lambda part: min(counts[part], len(entries) // 2 + 1))


def _metric(entries: Sequence[Entry], asked: str | None) -> str:
    if asked and any(entry.has_metric(asked) for entry in entries):
        return asked
    if chosen := Counter(sorted(entry.origin.metric for entry in entries if entry.origin.metric)):
        return chosen.most_common(1)[0][0]
    return shared_headline(sorted(entry.headline_metric for entry in entries))


def _check_some_mean(selections: list[Selection], models: list[str], across: Across) -> None:
    """On one dataset, single runs are better served by a leaderboard, whose tests are over the rows."""
    cells = [Cell(runs, kept.on, kept.metric, across) for kept in selections for runs in kept.counted.values()]
    if any(selection.unsettled for selection in selections) or (len(selections) > 1 and cells):
        return
    if any(cell.spread.n > 1 or (not cell.spread.n and len(cell.entries) > 1) for cell in cells):
        return
    noun, example = ("seeds", "seed") if across == "seeds" else ("splits", "split")
    if any(len(cell.entries) > 1 for cell in cells):
        fact = "is on one split" if across == "splits" else "has one seed, or none that is known"
        other = "seeds" if across == "splits" else "splits"
        raise MissingError(f"Each model here {fact}.", f"Take the mean over {other}.", options=[f"--across {other}"])
    reasons = [(why, runs) for selection in selections for why, runs in selection.left_out.items()]
    uncounted = "".join(f" Left out, since {why}: {some(run.name for run in runs)}." for why, runs in reasons)
    if len(models) < 2:
        raise MissingError("A mean needs at least two runs.", f"Give one for each split or seed.{uncounted}")
    raise MissingError(
        f"These runs are of {len(models):,} different models ({some(models)}), and a mean needs two {noun} of one.",
        f"Add more {noun}. Files are one model if they are named alike, such as gcn_{example}0 and "
        f"gcn_{example}1.{uncounted}",
    )


def _column(
    dataset: str, selection: Selection, models: list[str], across: Across, fit_baselines: BaselineFitter | None
) -> Column:
    on, metric = selection.on, selection.metric
    cells = {model: Cell(by_split, on, metric, across) for model, by_split in selection.counted.items()}
    fullest: dict[Hashable, Entry] = {}  # of each split's runs, the one that tells the most about it
    for split, entries in (item for by_split in selection.counted.values() for item in by_split.items()):
        fullest[split] = max((fullest.get(split, entries[0]), *entries), key=lambda entry: entry.abstract.n_train)
    for split, entry in fullest.items():
        for name, baseline in (fit_baselines(entry, metric) if fit_baselines else {}).items():
            title = f"{name} (baseline)" if name in models else name
            cells.setdefault(title, Cell({}, on, metric, across)).by_split[split] = [baseline]
    order = sorted(cells, key=lambda model: (-np.nan_to_num(_merit(cells[model]), nan=-np.inf), natural_key(model)))
    sizes = np.array([(entry.abstract.sizes[on], entry.abstract.n_train) for entry in fullest.values()]).reshape(-1, 2)
    n_test, n_train = sizes[sizes[:, 1] > 0].sum(axis=0)
    rivals = [cells[model] for model in order if cells[model].spread.n]
    methods = _mark(rivals, float(n_test / n_train) if n_train else 1.0) if len(rivals) > 1 else []
    return Column(dataset, selection, {model: cells[model] for model in order}, methods, bool(n_train))


def _merit(cell: Cell) -> float:
    mean = METRICS[cell.metric].oriented(cell.spread.mean)
    return float(f"{mean:.{_DECIMALS}e}")


def _mark(cells: list[Cell], test_per_train: float) -> list[str]:
    """Give each cell its standing against the first, which is the best. Return the tests that this took."""
    best, methods = cells[0], []
    samples = [{key: [*seeds.values()] for key, seeds in cell.values(cell.on, cell.metric).items()} for cell in cells]
    tests = pair_tests(samples, test_per_train)
    best.standing = "best"
    for i, cell in enumerate(cells[1:], 1):
        methods.append(method := METHODS[tests.methods[i, 0]])
        if method == PAIRED:
            method += f" over {counted(int(tests.n_shared[i, 0]), 'split')}"
        a, b, p = float(tests.means[i, 0]), float(tests.means[0, i]), float(tests.p[i, 0])
        cell.against_best = Difference(a, b, p, method, cell.metric, "run")
        cell.adjusted_p = float(tests.adjusted[i, 0])
        if _merit(cell) == _merit(best):
            cell.standing = "best"
        elif math.isnan(p):
            cell.standing = "untested"
        else:
            cell.standing = "worse" if cell.adjusted_p < LEVEL and METRICS[cell.metric].oriented(b - a) > 0 else "tied"
    return [method for method in METHODS if method in methods and method != NO_TEST]


def _mean_ranks(columns: list[Column], models: list[str], baselines: list[str]) -> tuple[dict[str, float], list[str]]:
    """A rank among few rivals is easier won, so the ranks are of the same models on the same datasets.

    Those are the datasets that every model has. If there are none, they are those of the model that has the most.
    """
    names = [*models, *baselines]
    merits = np.array([[column.merit(name) for column in columns] for name in names]).reshape(len(names), len(columns))
    has = ~np.isnan(merits)
    if not len(of_models := has[: len(models)][has[: len(models)].any(axis=1)]):
        return {}, []
    shared = of_models.all(axis=0) if of_models.all(axis=0).any() else of_models[of_models.sum(axis=1).argmax()]
    if len(rows := np.flatnonzero(has[:, shared].all(axis=1))) < 2:
        return {}, []
    ranks = pd.DataFrame(merits[rows][:, shared]).rank(ascending=False)
    ranked_on = [column.dataset for column, is_shared in zip(columns, shared, strict=True) if is_shared]
    return dict(zip((names[row] for row in rows), ranks.mean(axis=1).tolist(), strict=True)), ranked_on
