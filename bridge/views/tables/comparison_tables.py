"""Runs side by side: the leaderboard, and a pair of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bridge.analysis.comparison import Comparison, SliceDifference, p_text
from bridge.analysis.features import score_columns
from bridge.analysis.intervals import Interval
from bridge.analysis.nodes import answers, node_table
from bridge.analysis.pairing import relabelled
from bridge.analysis.series import common_splits
from bridge.analysis.shared_rows import LeftOut
from bridge.core import Predictions, counted
from bridge.core.splits import BY_INTEREST, on_split
from bridge.evaluation.ranking import Ranking
from bridge.evaluation.results import Results
from bridge.metrics.table import METRICS
from bridge.views.tables.run_tables import shown_value, with_span

SEED_CAVEAT = "The tests compare these trained models on these rows. Another training seed may differ more."
OUTCOME_TITLES = {
    "better": "Better in B",
    "worse": "Worse in B",
    "fixed": "Fixed by B",
    "broken": "Broken by B",
    "both_wrong": "Both wrong",
}
MAX_SLICE_ROWS = 60
MAX_LEFT_OUT_LINES = 6


def shared_splits(runs: Sequence[Predictions]) -> list[str]:
    """List the splits that every run has, the one to compare on first."""
    return sorted(common_splits(runs), key=BY_INTEREST.index)


def leaderboard_row(name: str, record: Mapping[str, Any], trust: str, warning_codes: Iterable[str]) -> dict[str, str]:
    """Write out a run's size, its metrics with their intervals, and how far it can be trusted."""
    cells = {"Run": name, "n": f"{record['n']:,}"}
    for metric in (column for column in record if METRICS.knows(column)):
        ends = Interval(record[f"{metric}_low"], record[f"{metric}_high"], "")
        cells[METRICS[metric].title] = with_span(record[metric], ends, metric)
    return cells | {"Trust": trust_cell(trust, warning_codes)}


def leaderboard_table(board: pd.DataFrame, runs: Mapping[str, Results]) -> pd.DataFrame:
    """List the runs that have a rank."""
    ranked = [(name, record) for name, record in board.iterrows() if record["trust"] != "unsettled"]
    return pd.DataFrame(leaderboard_row(name, dict(record), *trust_of(runs[name])) for name, record in ranked)


def trust_of(results: Results) -> tuple[str, list[str]]:
    origin = results.run.origin
    chosen = "" if origin.threshold is None else f"; at a threshold of {origin.threshold_rule or origin.threshold}"
    return origin.trust + chosen, [warning.code for warning in results.warnings]


def trust_cell(trust: str, warning_codes: Iterable[str]) -> str:
    """
    >>> trust_cell("scored", []), trust_cell("reconstructed", ["recipe", "split", "split"])
    ('scored', 'reconstructed; warned of recipe, split')
    """
    codes = ", ".join(dict.fromkeys(warning_codes))
    return f"{trust}; warned of {codes}" if codes else trust


def ranking_lines(ranking: Ranking, results: Mapping[str, Results]) -> Iterator[str | pd.DataFrame]:
    """The leaderboard and each pair, as tables and sentences."""
    yield leaderboard_table(ranking.board, results)
    described = {run.origin.split for run in ranking.shared.runs.values() if not run.is_unsettled} - {""}
    if described:
        yield f"Split: {'; '.join(sorted(described)[:3])}."
    yield from left_out_lines(ranking.shared.left_out)
    for pair in ranking.pairs:
        found = pair.comparison
        rows = f" the {found.n:,} {found.a.rows_named(found.split)} that they share"
        where = f" on{rows}" if ranking.shared.left_out else on_split(found.split)
        outcome = outcome_sentence(found) if found.has_outcomes else ""
        yield f"{pair.name_b} (B) against {pair.name_a} (A){where}: {outcome}".rstrip()
        yield from (f"  {METRICS[metric].title}: {test.sentence}" for metric, test in found.differences.items())
        yield from (f"  {line}" for line in threshold_lines(found))
        if pair.slices:
            yield from ("", "By slice:", slice_difference_table(pair.slices))
        if len(pair.slices) > MAX_SLICE_ROWS:
            yield f"The {MAX_SLICE_ROWS} surest differences of {len(pair.slices):,} are listed; the JSON has all."
        if pair.worse:
            yield from ("", f"B is worse in {counted(len(pair.worse), 'slice')}:", slice_difference_table(pair.worse))
    if ranking.pairs:
        yield SEED_CAVEAT


def left_out_lines(left_out: Sequence[LeftOut]) -> list[str]:
    more = len(left_out) - MAX_LEFT_OUT_LINES
    lines = [part.sentence for part in left_out[:MAX_LEFT_OUT_LINES]]
    return [*lines, f"Left out: {counted(more, 'more set')} of rows."] if more > 0 else lines


def left_out_table(left_out: Sequence[LeftOut]) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame({"id": part.ids.astype(object), "run": part.run, "reason": part.reason}) for part in left_out
    )


def slice_difference_table(parts: Sequence[SliceDifference]) -> pd.DataFrame:
    """Of too many slices, those with the lowest p are listed."""
    rows = []
    for i in np.sort(np.argsort([part.p for part in parts], kind="stable")[:MAX_SLICE_ROWS]):
        part, shown = parts[i], METRICS[parts[i].metric].shown
        row = {"Slice": f"{part.feature}: {part.label}", "n": f"{part.n:,}"}
        row |= {"Metric": METRICS[part.metric].title, "A": shown(part.a), "B": shown(part.b)}
        row |= {"Positives found": found} if (found := _positives_found(part)) else {}
        rows.append(row | {"Adjusted test": _verdict(part)})
    return pd.DataFrame(rows)


def slice_sentence(part: SliceDifference) -> str:
    metric, found = METRICS[part.metric], _positives_found(part)
    values = f"{metric.in_sentence} A {metric.shown(part.a)}, B {metric.shown(part.b)}"
    counts = f"; positives found {found}" if found else ""
    return f"{part.feature}: {part.label} ({counted(part.n, part.noun)}). {_verdict(part)}: {values}{counts}."


def _positives_found(part: SliceDifference) -> str:
    a, b = part.in_a, part.in_b
    return f"A {a.n_found:,}, B {b.n_found:,} of {a.n_positives:,}" if a.has_counts and b.has_counts else ""


def _verdict(part: SliceDifference) -> str:
    verdict = ("B is worse" if part.is_worse else "B is better") if part.significant else "could be chance"
    return "none" if np.isnan(part.p) else f"{verdict} ({p_text(part.p)})"


def outcome_sentence(comparison: Comparison) -> str:
    n_fixed, n_broken, task = len(comparison.fixed), len(comparison.broken), comparison.a.task
    if task.has_classes:
        return f"fixed {n_fixed:,}, broke {n_broken:,}"
    return f"better on {counted(n_fixed, task.noun)}, worse on {n_broken:,}"


def threshold_lines(comparison: Comparison) -> list[str]:
    """For two classes, accuracy can hide that one run finds far fewer positives, above all at another threshold."""
    a, b, split = comparison.a, comparison.b, comparison.split
    if not a.task.has_classes or a.n_classes != 2 or a.task.is_recommendation:
        return []
    if not comparison.has_outcomes:
        return [
            "Accuracy, precision and recall need a threshold for scores on a scale of their own. Score the file with "
            "one, and save the run."
        ]
    values = [
        f"{name} A {shown_value(a, split, name)}, B {shown_value(b, split, name)}" for name in ("precision", "recall")
    ]
    lines = [f"For the class {a.class_names[1]}: {'; '.join(values)}."]
    if a.scores.threshold != b.scores.threshold:
        lines.append(
            f"A is at a threshold of {a.scores.threshold}, and B at {b.scores.threshold}. Accuracy, precision and "
            "recall depend on that, and ROC AUC does not."
        )
    return lines


def paired_nodes(comparison: Comparison, rows: np.ndarray) -> pd.DataFrame:
    """Describe rows of run a, with both runs' answers. Errors are listed by how much they changed."""
    a, b = comparison.a, comparison.b
    has_residuals = a.task.kind == "regression"
    table = node_table(a, rows).drop(columns="residual" if has_residuals else "right", errors="ignore")
    counted_rows = a.splits[comparison.split]
    is_renumbered = relabelled(a.labels[counted_rows], b.labels[comparison.rows_in_b(counted_rows)]).any()
    if a.n_classes == b.n_classes and not is_renumbered:
        b = replace(b, class_names=a.class_names)
    theirs, _ = answers(b, comparison.rows_in_b(table.index.to_numpy()))
    ours, _ = answers(a, rows[:0])
    paired = dict.fromkeys(("predicted", *score_columns(a), *score_columns(b), "error", "wrong labels"))
    differing = [name for name in paired if name in ours]
    for name in (name for name in paired if name in theirs):
        beside = name if name in differing else differing[-1]
        table.insert(table.columns.get_loc(beside) + 1, f"{name} (B)", theirs[name], allow_duplicates=True)
    if has_residuals:
        table = table.iloc[np.argsort(-np.abs(theirs["error"] - table["error"].to_numpy()), kind="stable")]
    return table.rename(columns={name: f"{name} (A)" for name in differing})
