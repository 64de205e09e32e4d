"""A run's metrics in each period, as tables and sentences."""

import pandas as pd

from bridge.analysis.over_time import OverTime, Period, over_time
from bridge.core import Predictions, counted
from bridge.evaluation.results import Results
from bridge.metrics.table import METRICS
from bridge.views.tables.run_tables import with_span

MAX_NAMED = 4
MAX_TERMINAL_ROWS = 30


def leading_metric(found: OverTime) -> str:
    """Name the metric that shows the most: one in which a period is worse, and recall before any other."""
    worse = [name for point in found.worse for name in point.worse]
    return "recall" if "recall" in worse else max(found.metrics, key=worse.count)


def period_values(found: OverTime) -> pd.DataFrame:
    """Every number, for a CSV file."""
    rows = []
    for point in found.points:
        row: dict[str, object] = {"split": point.split, "period": point.label, "n": point.n}
        if point.n_positives is not None:
            row |= {"n_positives": point.n_positives, "n_found": point.n_found}
        for name, ends in point.intervals.items():
            row |= {name: point.values[name], f"{name}_low": ends.low, f"{name}_high": ends.high}
        rows.append(row | {"worse": " ".join(point.worse)})
    return pd.DataFrame(rows)


def period_table(found: OverTime, points: list[Period], names: list[str]) -> pd.DataFrame:
    rows = []
    for point in points:
        row = {found.periods.unit.capitalize(): point.label.removeprefix("week of "), "n": f"{point.n:,}"}
        if point.n_found is not None and "recall" in found.metrics:
            row["Positives found"] = f"{point.n_found:,} of {point.n_positives:,}"
        row |= {METRICS[name].title: with_span(point.values[name], point.intervals[name], name) for name in names}
        rows.append(row | ({"Worse in": _titles(point.worse)} if any(other.worse for other in points) else {}))
    return pd.DataFrame(rows)


def verdict(found: OverTime, run: Predictions) -> str:
    """Say which periods stand out, the worst first."""
    unit, lead = found.periods.unit, leading_metric(found)
    rows = run.rows_named(found.reference if len(run.splits) > 1 else "all")
    undated = f" No time is known of {counted(found.n_undated, run.task.noun)}." if found.n_undated else ""
    if not found.worse:
        return f"No {unit} is worse than all the {rows} by more than chance explains.{undated}"
    worst = sorted(found.worse, key=lambda point: (lead not in point.worse, METRICS[lead].oriented(point.values[lead])))
    named = [
        _finding(found, run, point, lead if lead in point.worse else point.worse[0]) for point in worst[:MAX_NAMED]
    ]
    more = f" So are {counted(len(worst) - MAX_NAMED, f'more {unit}')}." if len(worst) > MAX_NAMED else ""
    return f"Worse than all the {rows} by more than chance: {'; '.join(named)}.{more}{undated}"


def _finding(found: OverTime, run: Predictions, point: Period, name: str) -> str:
    metric = METRICS[name]
    when = point.label if found.periods.starts.dtype.kind == "M" else f"time {point.label}"
    where = "" if point.split == run.main_split else f" on {point.split}"
    has_count = name == "recall" and point.n_found is not None
    count = f" ({point.n_found:,} of {point.n_positives:,} positives found)" if has_count else ""
    value = f"{metric.in_sentence} {metric.shown(point.values[name])}"
    return f"{when}{where}, with {value}{count} against {metric.shown(found.overall[name])}"


def _titles(names: list[str]) -> str:
    return ", ".join(METRICS[name].in_sentence for name in names)


def over_time_lines(results: Results, split: str) -> list[str | pd.DataFrame]:
    """What the terminal shows, which is nothing for a run with no times."""
    if not (found := results.analysis(over_time, None)) or not found.metrics:
        return []
    points = [point for point in found.points if point.split == split]
    names = list(dict.fromkeys([leading_metric(found), *found.metrics]))[:2]
    shown = [point for i, point in enumerate(points) if point.worse or i >= len(points) - MAX_TERMINAL_ROWS]
    title = f"{'All' if split == 'all' else split.capitalize()} {results.run.task.noun}s by {found.periods.unit}"
    cut = f" (the last {MAX_TERMINAL_ROWS}; --json has all)" if len(shown) < len(points) else ""
    table: list[str | pd.DataFrame] = [f"{title}{cut}:", period_table(found, shown, names)] if shown else []
    return [*table, verdict(found, results.run), ""]
