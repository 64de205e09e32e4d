"""The numbers and sentences of a table of models: its cells, its caption, and its notes on the runs."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from bridge.analysis.significance import LEVEL
from bridge.analysis.table.cells import Cell, Spread
from bridge.analysis.table.grouping import grouped
from bridge.analysis.table.pair_tests import PAIRED, UNPAIRED
from bridge.analysis.table.ranking import Column, Ranking
from bridge.analysis.table.selection import EDITED, FEW_SHARED, SUPERSEDED, UNSHARED
from bridge.core import Diagnostic, counted, some
from bridge.core.splits import on_split
from bridge.evaluation.gate.leaks import LEAKS
from bridge.metrics.table import METRICS
from bridge.views.tables.table_formats import Style, Text

NO_RUNS, UNSETTLED, UNTESTED = "\N{EN DASH}", "unsettled", "†"
_MAX_DECIMALS = 8
_HINTS: dict[str, tuple[str, tuple[str, ...]]] = {
    **dict.fromkeys((UNSHARED, FEW_SHARED), ("Each model can keep all of its splits instead.", ("--all-splits",))),
    **dict.fromkeys((SUPERSEDED, EDITED), ("To count both, give each its own seed or model on the Runs page.", ())),
}


def spread_text(spread: Spread, metric: str, digits: int, like: float | None = None) -> str:
    """Write a share in percent. Anything else gets the decimals that give the value `like` two more digits than that.

    >>> spread_text(Spread(0.815, 0.004, 5), "accuracy", 1), spread_text(Spread(12.3456, 0.0712, 5), "rmse", 2)
    ('81.5 ± 0.4', '12.35 ± 0.07')
    """
    if math.isnan(spread.mean):
        return "undefined"
    values = [spread.mean, spread.std] if spread.n > 1 else [spread.mean]
    if METRICS[metric].is_fraction:
        return " ± ".join(f"{100 * value:.{digits}f}" for value in values)
    magnitude = math.floor(math.log10(abs(spread.mean if like is None else like) or abs(spread.mean) or 1))
    decimals = digits + 1 - (magnitude if METRICS[metric].lower_is_better else 0)  # R² near 0 needs no more
    form = f".{digits + 1}e" if decimals > _MAX_DECIMALS or abs(spread.mean) >= 1e9 else f".{max(decimals, 0)}f"
    return re.sub("^-", "\N{MINUS SIGN}", " ± ".join(format(value, form) for value in values))


def cell_text(ranking: Ranking, column: Column, model: str, digits: int) -> Text:
    if (cell := column.cells.get(model)) is None:
        return Text(UNSETTLED if model in column.selection.unsettled else NO_RUNS)
    text = spread_text(cell.spread, column.metric, digits, column.cells[column.best].spread.mean)
    remarks = [UNTESTED] if cell.standing == "untested" and column.methods else []
    if has_fewer_runs(ranking, column, model):
        remarks.append(f"({counted(len(cell.entries), 'run')})")
    return Text(text, cell.standing, " ".join(remarks))


def has_fewer_runs(ranking: Ranking, column: Column, model: str) -> bool:
    """A baseline is fitted once for each split."""
    cell = column.cells[model]
    if model in ranking.baselines:
        return len(cell.by_split) < max(len(other.by_split) for other in column.cells.values())
    return len(cell.entries) < column.selection.n_runs


def metric_text(metric: str) -> str:
    return METRICS[metric].title + (" ↓" if METRICS[metric].lower_is_better else "")


def caption(ranking: Ranking, style: Style) -> str:
    """Say all that the reader of a paper needs. What only its author needs is in the notes."""
    columns = [column for column in ranking.columns if column.cells]
    if not columns:
        return ""
    measure = _by_dataset(columns, _measure)
    sentences = [f"{measure[0].upper()}{measure[1:]}.", f"{_by_dataset(columns, lambda one: _design(ranking, one))}."]
    cells = [(column, model) for column in columns for model in column.cells]
    if any(has_fewer_runs(ranking, *cell) for cell in cells):
        sentences.append("A cell with fewer runs gives their number.")
    if cut := [column.dataset for column in columns if column.selection.lacking]:
        where = f"On {_listed(cut)}, every" if len(columns) > 1 else "Every"
        sentences.append(f"{where} model is counted on the splits that all of them have.")
    sentences += _marks(columns, style)
    if ranking.mean_ranks and len(ranking.ranked_on) < len(columns):
        sentences.append(f"The mean rank is over {_listed(ranking.ranked_on)}, since some models lack the others.")
    return " ".join(sentences)


def _measure(column: Column) -> str:
    metric = METRICS[column.metric]
    unit = ", in percent" if metric.is_fraction else " (lower is better)" if metric.lower_is_better else ""
    rows = "" if column.on == "all" else f"{column.on} "
    return f"{rows}{metric.in_sentence}{unit}"


def _design(ranking: Ranking, column: Column) -> str:
    cells = [cell for model, cell in column.cells.items() if model not in ranking.baselines]
    n_splits = max(len(cell.by_split) for cell in cells)
    n_seeds = max(len(entries) for cell in cells for entries in cell.by_split.values())
    splits, seeds = counted(n_splits, "split"), counted(n_seeds, "seed")
    if (n := max(cell.spread.n for cell in cells)) < 2:
        return f"Mean over {seeds if n_splits == 1 else splits}" if n_splits * n_seeds > 1 else "One run each"
    if n_seeds == 1:
        over = f"{counted(n, 'seed')}, each with its own split" if ranking.across == "seeds" else splits
    elif n_splits == 1:
        over = seeds
    else:
        over = {
            "splits": f"{splits}, each the mean of {seeds}",
            "seeds": f"{counted(n, 'seed')}, each the mean of {splits}",
            "both": f"{splits} \N{MULTIPLICATION SIGN} {seeds}",
        }[ranking.across]
    return f"Mean ± standard deviation over {over}"


def _by_dataset(columns: list[Column], words: Callable[[Column], str]) -> str:
    """Say one thing of all the datasets, or else of each that differs, without repeating how they all begin."""
    if len(groups := grouped(columns, words)) == 1:
        return next(iter(groups))
    parts = [f"{text}, on {_listed(column.dataset for column in alike)}" for text, alike in groups.items()]
    start = "Mean ± standard deviation "
    later = [part.removeprefix(start) if parts[0].startswith(start) else part for part in parts[1:]]
    return "; ".join([parts[0], *(part[0].lower() + part[1:] if part[1].islower() else part for part in later)])


def _marks(columns: list[Column], style: Style) -> Iterator[str]:
    if not (rivalled := [column for column in columns if any(cell.standing for cell in column.cells.values())]):
        return
    if tested := [column for column in rivalled if column.methods]:
        tests = _by_dataset(tested, lambda column: " or ".join(f"{method}-test" for method in column.methods))
        yield (
            f"{style.words_for_best} marks the best, and {style.words_for_tied} those that are not significantly worse "
            f"at the {LEVEL:.0%} level, after Holm's correction over all pairs of models on the dataset."
        )
        yield f"Test: {tests}.".replace("welch", "Welch").replace("student", "Student")
    else:
        yield f"{style.words_for_best} marks the best."
    if any(cell.standing == "untested" for column in tested for cell in column.cells.values()):
        yield f"{UNTESTED} marks a cell whose runs allow no test."
    if untested := [column.dataset for column in rivalled if not column.methods]:
        yield f"The runs on {_listed(untested)} allow no test."
    if unsized := [one.dataset for one in tested if not one.knows_train_size and {PAIRED, UNPAIRED} & {*one.methods}]:
        yield f"On {_listed(unsized)}, the test takes the train rows to be as many as those that are counted."


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def notes(ranking: Ranking) -> list[Diagnostic]:
    """Name every run that is in no mean, and every mean that rests on a leak."""
    selections, found = [column.selection for column in ranking.columns], []
    reasons = ((why, entry) for one in selections for why, entries in one.left_out.items() for entry in entries)
    for why, pairs in grouped(reasons, lambda pair: pair[0]).items():
        message = f"Left out, since {why}: {some(entry.name for _, entry in pairs)}."
        if why == UNSHARED:
            message += f" Splits are missing for {some(_places(ranking, lambda column: column.selection.lacking))}."
        found.append(Diagnostic("left_out", message, *_HINTS.get(why, ("", ()))))
    if unsettled := _places(ranking, lambda column: column.selection.unsettled):
        found.append(Diagnostic("unsettled", f"No mean and no rank until every run is settled: {some(unsettled)}."))
    if leaking := _places(ranking, _with_leaks):
        message = f"A leak was found in runs of {some(leaking)}, whose means are likely too good."
        found.append(Diagnostic("leak", message, "See their warnings."))
    if ranking.parted:
        message = f"The runs of {some(ranking.parted)} differ in their labels, so they are in separate columns."
        hint = "Give each dataset its own name. If they are one, save every item's id with its scores."
        found.append(Diagnostic("datasets", message, hint))
    return found


def _with_leaks(column: Column) -> Iterator[str]:
    for model, cell in column.cells.items():
        if any(warning.code in LEAKS for entry in cell.entries for warning in entry.warnings):
            yield model


def _places(ranking: Ranking, models: Callable[[Column], Iterable[str]]) -> list[str]:
    is_alone = len(ranking.columns) == 1
    return [model if is_alone else f"{model} on {one.dataset}" for one in ranking.columns for model in models(one)]


def difference_text(cell: Cell) -> str:
    """Say how the best does against this cell, by the corrected p."""
    return replace(cell.against_best, p=cell.adjusted_p).sentence if cell.against_best else ""


def pair_sentences(ranking: Ranking) -> list[str]:
    return [
        f"{column.best} against {model}{f' on {column.dataset}' if ranking.columns[1:] else ''}, "
        f"{METRICS[column.metric].in_sentence}{on_split(column.on)} ({test.method}): {difference_text(cell)}"
        for column in ranking.columns
        for model, cell in column.cells.items()
        if (test := cell.against_best)
    ]
