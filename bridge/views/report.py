"""One HTML file that opens with no network. Its size does not grow with the number of rows."""

import re
from collections.abc import Callable
from html import escape

import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from bridge.analysis.calibration import reliability
from bridge.analysis.features import features, own_columns
from bridge.analysis.nodes import node_table
from bridge.analysis.slices import slices
from bridge.analysis.thresholds import takes_threshold, threshold_rule
from bridge.core import Predictions
from bridge.core.errors import for_a_reader
from bridge.core.predictions import TRUST_MEANINGS
from bridge.core.splits import on_split
from bridge.evaluation.results import Results
from bridge.metrics.by_split import class_metrics, metrics_by_split
from bridge.metrics.table import METRICS, amount, number
from bridge.views.figures.curves import reliability_figure
from bridge.views.figures.of_run import run_curves, run_matrix, slice_bars, split_bars
from bridge.views.figures.regression import TargetPoints, predicted_figure, residual_histogram
from bridge.views.figures.style import SPLIT_COLOURS
from bridge.views.tables import model_tables, question_tables, run_tables, task_tables
from bridge.views.tables.run_tables import warning_title
from bridge.views.terms import TERMS

MAX_SLICE_CHARTS, MAX_MISTAKES, MAX_COLUMNS, MAX_ROWS, MAX_CELL = 8, 20, 12, 1000, 120
MAX_TARGET_CHARTS = 3
_WORST_TITLES = {
    "classification": "The first mistakes, by confidence",
    "multilabel": "The most wrong labels",
    "regression": "The largest errors",
}
_POLICY = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; img-src data: blob:"
_STYLE = """
body{font:15px/1.5 system-ui,sans-serif;color:#222;background:#fff;max-width:1150px;margin:1.5em auto;padding:0 1em}
h1{font-size:1.6em;margin:0;overflow-wrap:anywhere}h2{font-size:1.05em;margin:0 0 .5em}p{margin:.4em 0}
main{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(440px,100%),1fr));gap:1em;margin-top:1em}
section{border:1px solid #ddd;border-radius:8px;padding:1em;overflow:auto;break-inside:avoid}.wide{grid-column:1/-1}
table{border-collapse:collapse;width:100%}td,th{text-align:left;padding:.25em .6em;border-bottom:1px solid #eee}
.quiet{color:#666}.warning{background:#fff4dc;border-left:4px solid #E69F00;padding:.5em .8em}
.figure{display:inline-block;margin:0 2em .6em 0}.figure b{display:block;font-size:2.1em;font-weight:500}
@media (max-width:640px){section{padding:.6em}td,th{padding:.2em;font-size:.85em}}
"""


def report_html(results: Results) -> str:
    origin = results.run.origin
    if results.run.is_unsettled:
        sections, plotly = _unsettled_sections(results.run), ""
    else:
        sections, plotly = _sections(results), f"<script>{get_plotlyjs()}</script>"
    sections += _model_sections(results.run)
    head = [
        f"<h1>{escape(origin.name)}</h1>",
        f"<p><b>{escape(origin.trust.capitalize())}.</b> {escape(TRUST_MEANINGS[origin.trust])}</p>",
        *map(_quiet, run_tables.provenance(results.run)),
        *(
            f'<p class="warning"><b>{escape(warning_title(one))}.</b> {escape(for_a_reader(one.worded()))}</p>'
            for one in results.warnings
        ),
    ]
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(origin.name)}</title><style>{_STYLE}</style>{plotly}</head>"
        f"<body>{''.join(head)}<main>{''.join(sections)}{_terms(sections)}</main>{_quiet('Made with bridge-eval.')}"
        # Charts are drawn while the grid is still filling, so they measure themselves again.
        "<script>dispatchEvent(new Event('resize'))</script></body></html>"
    )


def _sections(results: Results) -> list[str]:
    run, split = results.run, results.run.main_split
    headline = _headline(run)
    meaning = _quiet(run_tables.interval_meaning(run))
    sections = [
        _section("Results", headline, _table(run_tables.split_table(results)), *map(_quiet, task_tables.remarks(run))),
        _section(f"{METRICS[run_tables.charted_metric(run)].title} by split", _chart(split_bars(results))),
        *_TASK_SECTIONS[run.task.kind](run, split),
    ]
    if takes_threshold(run):
        sections.insert(len(sections) if run.origin.threshold is None else 0, _thresholds(results, split))
    if details := task_tables.details(run, split):
        sections.append(_section(details.title, _table(details.texts), _quiet(details.remark), wide=True))
    sections.append(_section("95% intervals", _table(run_tables.interval_table(results)), meaning))
    return sections + _confidence(run, split) + _failures(results, split)


def _unsettled_sections(run: Predictions) -> list[str]:
    """No chart is drawn, since each would be of one reading, which nobody has chosen."""
    why = _quiet(f"{question_tables.why_unsettled(run)} Once it is settled, the report has its charts.")
    sections = [_section("Results", _headline(run), _table(question_tables.range_table(run)), why, wide=True)]
    for question in run.origin.questions:
        look_for = f"<p>{escape(for_a_reader(question.look_for))}</p>"
        sections.append(
            _section(question.text, look_for, _table(question_tables.answer_table(run, question)), wide=True)
        )
    return sections


def _headline(run: Predictions) -> str:
    return "".join(
        f'<span class="figure">{run_tables.figure_title(run.main_split, name)}'
        f"<b>{question_tables.shown_value(run, run.main_split, name)}</b></span>"
        for name in run_tables.headline_order(run)[:3]
    )


def _model_sections(run: Predictions) -> list[str]:
    tables = {
        "Layers": model_tables.layer_table(run),
        model_tables.settings_title(run): model_tables.recipe_table(run),
    }
    return [_section(title, _table(table)) for title, table in tables.items() if not table.empty]


def _terms(sections: list[str]) -> str:
    said = re.sub(r"<script.*?</script>|<[^>]*>", " ", "".join(sections), flags=re.S)
    terms = (f"<p><b>{term}</b> {meaning}</p>" for term, meaning in TERMS.items() if re.search(rf"\b{term}\b", said))
    return _section("The terms in this report", *terms, wide=True)


def _classes(run: Predictions, split: str) -> list[str]:
    title = f"ROC curves{on_split(split)}" if run.n_classes > 2 else "ROC curves"
    curves = _section(title, _chart(run_curves(run, split, "roc")))
    if run.scores.needs_threshold:
        return [curves]
    confusion = class_metrics(run)[split].confusion
    classes = _table(run_tables.class_table(confusion, run.class_names))
    return [
        curves,
        _section(f"Confusion matrix{on_split(split)}", _chart(run_matrix(run, split))),
        _section(f"Classes{on_split(split)}", classes, _quiet(run_tables.class_remark(confusion, run.task.noun))),
    ]


def _labels(run: Predictions, split: str) -> list[str]:
    return [
        _section(f"ROC curves{on_split(split)}", _chart(run_curves(run, split, "roc"))),
        _section(f"Precision and recall{on_split(split)}", _chart(run_curves(run, split, "precision_recall"))),
    ]


def _targets(run: Predictions, split: str) -> list[str]:
    sections = []
    for j in range(min(run.n_classes, MAX_TARGET_CHARTS)):
        points = TargetPoints.of(run, split, j)
        which = f" (target {j + 1} of {run.n_classes})" * (run.n_classes > 1)
        scatter = _chart(predicted_figure(points))
        sections.append(_section(f"Predicted against true{on_split(split)}{which}", scatter, _quiet(points.thinning)))
        sections.append(_section(f"Residuals{on_split(split)}{which}", _chart(residual_histogram(points))))
    return sections


_TASK_SECTIONS = {"classification": _classes, "multilabel": _labels, "regression": _targets}


def _thresholds(results: Results, split: str) -> str:
    run, table = results.run, _table(task_tables.threshold_table(results, split))
    remark = threshold_rule(run)
    return _section(
        f"Thresholds{on_split(split)}", _quiet(f"{remark} In brackets are 95% intervals."), table, wide=True
    )


def _confidence(run: Predictions, split: str) -> list[str]:
    if not (class_metrics(run) and run.scores.ranks):
        return []
    curves = _section("Precision and recall", _chart(run_curves(run, split, "precision_recall")))
    if not run.scores.has_probabilities:
        return [curves]
    found = reliability(class_metrics(run)[split])
    diagram = reliability_figure(found.confidence, found.accuracy, found.counts, SPLIT_COLOURS[split])
    losses = _quiet(f"ECE {number(found.ece)}, log loss {number(found.log_loss)}.")
    return [curves, _section(f"Calibration{on_split(split)}", _chart(diagram), losses)]


def _failures(results: Results, split: str) -> list[str]:
    run, title = results.run, run_tables.item_title(results.run)
    if run.scores.needs_threshold:
        return []
    written = amount if run.task.kind == "regression" else number
    weak = _table(
        run_tables.weak_slice_table(results, split), "No slice is worse than the rest by more than chance.", written
    )
    worst = node_table(run, run.splits[split][metrics_by_split(run)[split].item_errors > 0]).iloc[
        :MAX_MISTAKES, :MAX_COLUMNS
    ]
    worst = worst.assign(**{name: worst[name].map(_own_cell) for name in own_columns(run) if name in worst})
    return [
        *[_section(f"Weakest slices{on_split(split)}", weak, wide=True)] * bool(features(run)),
        *(
            _section(f"{title} by {name}", _chart(slice_bars(run, split, parts)))
            for name in features(run)[:MAX_SLICE_CHARTS]
            for parts in [results.analysis(slices, split, name)]
            if sum(one.n > 1 for one in parts) > 1  # otherwise it is a constant, or a kind of id
        ),
        _section(_WORST_TITLES[run.task.kind], _table(worst, "There are none.", written), wide=True),
    ]


def _own_cell(cell: object) -> object:
    """A user's number keeps its own digits."""
    return ("" if cell != cell else f"{cell:.7g}") if isinstance(cell, float) else cell


def _section(title: str, *parts: str, wide: bool = False) -> str:
    return f'<section class="{"wide" * wide}"><h2>{escape(title)}</h2>{"".join(parts)}</section>'


def _quiet(text: str) -> str:
    return f'<p class="quiet">{escape(text)}</p>'


def _table(table: pd.DataFrame, if_empty: str = "", written: Callable[[float], str] = number) -> str:
    if table.empty:
        return _quiet(if_empty)
    cells = table.head(MAX_ROWS).map(lambda cell: written(cell) if isinstance(cell, float) else str(cell)[:MAX_CELL])
    return str(cells.to_html(index=False, border=0, escape=True))


def _chart(figure: go.Figure) -> str:
    figure.update_layout(template="plotly_white")
    return str(figure.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False}))
