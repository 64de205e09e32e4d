"""One HTML file that opens with no network. Its size does not grow with the number of rows."""

from collections.abc import Callable, Iterator

import pandas as pd

from bridge.analysis.calibration import reliability
from bridge.analysis.features import features, own_columns, waits_for_threshold
from bridge.analysis.nodes import node_table
from bridge.analysis.slices import feature_named, slice_metrics, slices
from bridge.analysis.thresholds import takes_threshold, threshold_sentence
from bridge.analysis.weak_slices import MIN_SLICE, weakest_slices
from bridge.core import Predictions, Run
from bridge.core.predictions import TRUST_MEANINGS
from bridge.core.splits import on_split
from bridge.evaluation.audit import Requests
from bridge.evaluation.gate.slice_names import quotes_data, slice_name
from bridge.evaluation.gate.verdict import Verdict
from bridge.evaluation.results import Results
from bridge.metrics.by_split import class_metrics
from bridge.metrics.table import METRICS, amount, number
from bridge.views.audit import audit_sections
from bridge.views.document import Heading, Section, document_html, provenance_lines, worded_warning, written_table
from bridge.views.explained_mistakes import explained_mistakes
from bridge.views.figures.curves import learning_figures, reliability_figure
from bridge.views.figures.of_run import run_curves, run_matrix, slice_bars, split_bars, top_figure
from bridge.views.figures.over_time import over_time_sections
from bridge.views.figures.regression import TargetPoints, predicted_figure, residual_histogram
from bridge.views.figures.style import SPLIT_COLOURS
from bridge.views.tables import model_tables, question_tables, run_tables, task_tables, top_tables
from bridge.views.tables.slice_tables import slice_sections

MAX_SLICE_CHARTS, MAX_MISTAKES, MAX_COLUMNS = 8, 20, 12
MAX_TARGET_CHARTS = 3


def report_html(
    results: Results,
    requests: Requests | None = None,
    *,
    verdict: Verdict | None = None,
    command: str = "a call in Python",
    rows: bool = True,
) -> str:
    """Without `rows`, nothing names a row or quotes a value of the data, so that the file can be sent outside."""
    run, requests = results.run, requests or Requests()
    sections = list(_question_sections(run) if run.is_unsettled else _result_sections(results, run.main_split, rows))
    by = [name for name in requests.by if rows or not quotes_data(run, feature_named(run, name))]
    sections += [Section(title, [*parts], wide=True) for title, parts in slice_sections(results, by)]
    sections += [Section(*section, wide=True) for section in audit_sections(results, requests, rows=rows)]
    if isinstance(run, Run) and run.curves:
        sections += [Section(f"{title} by epoch", [figure]) for title, figure in learning_figures(run.curves).items()]
    sections += [Section(title, [written_table(table)]) for title, table in model_tables.titled_tables(run).items()]
    heading = Heading(
        run.origin.name,
        (run.origin.trust.capitalize(), TRUST_MEANINGS[run.origin.trust]),
        provenance_lines(run, rows=rows),
        [worded_warning(warning, rows=rows) for warning in results.warnings],
    )
    return document_html(heading, sections, verdict=verdict, files=run.origin.files, command=command, rows=rows)


def _question_sections(run: Predictions) -> Iterator[Section]:
    """No chart is drawn, since each would be of one reading, which nobody has chosen."""
    why = f"{question_tables.why_unsettled(run)} Once it is settled, the report has its charts."
    yield Section("Results", [_headline(run), run_tables.range_table(run), why], wide=True)
    for question in run.origin.questions:
        answers = question_tables.answer_table(run, question)
        # A script's folder and arguments are not for the reader.
        answers["Flag"] = answers["Flag"].str.replace(r"(?s)^(bridge-eval run) .*", r"\1 SCRIPT", regex=True)
        yield Section(question.text, [question.look_for, written_table(answers)], wide=True)


def _result_sections(results: Results, split: str, rows: bool) -> Iterator[Section]:
    run = results.run
    task_sections, written, worst_title = _BY_KIND[run.task.kind]
    if run.origin.threshold is not None:
        yield from _threshold_sections(results, split)
    yield Section("Results", [_headline(run), run_tables.split_table(results), *task_tables.remarks(run)])
    yield Section(f"{METRICS[run_tables.charted_metric(run)].title} by split", [split_bars(results)])
    if run.task.is_recommendation:
        yield from _top_sections(results, split)
    if rows or run.task.kind != "regression":  # whose charts have a point for each row
        yield from task_sections(run, split)
    if takes_threshold(run) and not run.task.is_recommendation:
        yield from _top_sections(results, split)
    if run.origin.threshold is None:
        yield from _threshold_sections(results, split)
    if details := task_tables.details(run, split):
        yield Section(details.title, [written_table(details.texts), details.remark], wide=True)
    yield Section("95% intervals", [run_tables.interval_table(results), run_tables.interval_meaning(run)])
    if run.task.has_classes and run.scores.ranks:
        yield Section("Precision and recall", [run_curves(run, split, "precision_recall")])
    if run.task.has_classes and run.scores.has_probabilities:
        found = reliability(class_metrics(run)[split])
        diagram = reliability_figure(found.confidence, found.accuracy, found.counts, SPLIT_COLOURS[split])
        losses = f"ECE {number(found.ece)}, log loss {number(found.log_loss)}."
        yield Section(f"Calibration{on_split(split)}", [diagram, losses])
    if rows:
        yield from (Section(title, parts, wide=True) for title, parts in over_time_sections(results, split))
    yield from _slice_sections(results, split, written, rows=rows)
    if rows and not waits_for_threshold(run):
        worst_title = "The first true pairs that miss the top 10" if run.task.is_recommendation else worst_title
        worst = _worst_rows(run, split)
        yield Section(worst_title, [written_table(worst, "There are none.", written)], wide=True)
        yield from (Section(title, parts, wide=True) for title, parts in explained_mistakes(results, worst.index))


def _headline(run: Predictions) -> dict[str, str]:
    split, metrics = run.main_split, run_tables.headline_order(run)[:3]
    return {run_tables.metric_title(split, metric): run_tables.shown_value(run, split, metric) for metric in metrics}


def _class_sections(run: Predictions, split: str) -> Iterator[Section]:
    title = f"ROC curves{on_split(split)}" if run.n_classes > 2 else "ROC curves"
    yield Section(title, [run_curves(run, split, "roc")])
    if not run.scores.needs_threshold:
        confusion = class_metrics(run)[split].confusion
        classes = written_table(run_tables.class_table(confusion, run.class_names))
        yield Section(f"Confusion matrix{on_split(split)}", [run_matrix(run, split)])
        yield Section(f"Classes{on_split(split)}", [classes, run_tables.class_remark(confusion, run.task.noun)])


def _label_sections(run: Predictions, split: str) -> Iterator[Section]:
    yield Section(f"ROC curves{on_split(split)}", [run_curves(run, split, "roc")])
    yield Section(f"Precision and recall{on_split(split)}", [run_curves(run, split, "precision_recall")])


def _target_sections(run: Predictions, split: str) -> Iterator[Section]:
    for j in range(min(run.n_classes, MAX_TARGET_CHARTS)):
        points = TargetPoints.of(run, split, j)
        which = f" (target {j + 1} of {run.n_classes})" if run.n_classes > 1 else ""
        yield Section(f"Predicted against true{on_split(split)}{which}", [predicted_figure(points), points.thinning])
        yield Section(f"Residuals{on_split(split)}{which}", [residual_histogram(points)])


_BY_KIND = {  # a task's own sections, how a row's numbers are written, and the title of its worst rows
    "classification": (_class_sections, number, "The first mistakes, by confidence"),
    "multilabel": (_label_sections, number, "The most wrong labels"),
    "regression": (_target_sections, amount, "The largest errors"),
}


def _threshold_sections(results: Results, split: str) -> Iterator[Section]:
    if takes_threshold(results.run):
        remark = " ".join([threshold_sentence(results.run), *task_tables.alert_remarks(results.run, split)])
        parts = [remark, task_tables.threshold_table(results, split), "In brackets are 95% intervals."]
        yield Section(f"Thresholds{on_split(split)}", parts, wide=True)


def _top_sections(results: Results, split: str) -> Iterator[Section]:
    run = results.run
    if len(table := top_tables.top_table(results, split, with_intervals=True)):
        yield Section(top_tables.top_title(run, split), [table, top_tables.top_remark(run, split)])
        title = f"NDCG and recall by K{on_split(split)}" if run.has_ranking_groups else "Gains"
        yield Section(title, [top_figure(run, split)])


def _slice_sections(
    results: Results, split: str, written: Callable[[float], str], *, rows: bool = True
) -> Iterator[Section]:
    if names := features(run := results.run):
        if_none, weak = (
            "No slice is worse than the rest by more than chance.",
            run_tables.weak_slice_table(results, split),
        )
        if not rows:
            found = [weakest.slice for weakest in results.analysis(weakest_slices, split)]
            weak["Slice"] = [slice_name(run, part.feature, part.label, rows=False) for part in found]
        yield Section(f"Weakest slices{on_split(split)}", [written_table(weak, if_none, written)], wide=True)
    for name in [name for name in names if rows or not quotes_data(run, name)][:MAX_SLICE_CHARTS]:
        parts = [part for part in results.analysis(slices, split, name) if rows or part.n >= MIN_SLICE]
        if sum(part.n > 1 for part in parts) > 1:  # otherwise it is a constant, or a kind of id
            yield Section(f"{run_tables.item_title(run, name)} by {name}", [slice_bars(run, split, parts)])


def _worst_rows(run: Predictions, split: str) -> pd.DataFrame:
    metrics = slice_metrics(run, split)
    wrong = run.splits[split][metrics.item_errors * metrics.item_weights > 0]
    worst = node_table(run, wrong).iloc[:MAX_MISTAKES, :MAX_COLUMNS]
    own = worst.filter(own_columns(run))
    return worst.assign(**{name: own[name].map(_own_cell) for name in own})


def _own_cell(cell: object) -> object:
    """A user's number keeps its own digits."""
    return ("" if cell != cell else f"{cell:.7g}") if isinstance(cell, float) else cell
