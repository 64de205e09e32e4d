"""The report on runs side by side."""

from collections.abc import Iterator

from bridge.analysis.comparison import OF_THE_ANSWER, slice_differences
from bridge.analysis.features import features
from bridge.analysis.weak_slices import MIN_SLICE
from bridge.core.splits import on_split
from bridge.evaluation.gate.slice_names import quotes_data
from bridge.evaluation.ranking import Pair
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.table import METRICS
from bridge.views.document import Heading, Section, document_html, provenance_lines, worded_warning, written_table
from bridge.views.figures.bars import difference_figure
from bridge.views.figures.of_run import overlaid_curves
from bridge.views.tables import comparison_tables
from bridge.views.tables.published_comparison import PublishedComparison, difference_table

MAX_CURVES, MAX_SLICE_CHARTS, MAX_CHARTED_PAIRS, MAX_BROKEN, MAX_COLUMNS = 30, 6, 3, 20, 12


def comparison_html(shown: PublishedComparison, command: str) -> str:
    ranking, runs = shown.ranking, {shown.names[name]: own for name, own in shown.results.items()}
    first = next(iter(runs.values())).run
    rows = f"{ranking.shared.n:,} {first.rows_named(ranking.split)}"
    heading = Heading(
        shown.title,
        ("Compared", f"The runs are judged by {METRICS[ranking.metric].in_sentence}, on the {rows} that they share."),
        [f"{name}: {provenance_lines(own.run, rows=shown.rows)[0]}" for name, own in runs.items()],
        [
            (f"{title} ({name})", text)
            for name, own in runs.items()
            for title, text in (worded_warning(warning, rows=shown.rows) for warning in own.warnings)
        ],
    )
    files = shown.files()
    return document_html(
        heading, _sections(shown), verdict=shown.verdict, files=files, command=command, rows=shown.rows
    )


def _sections(shown: PublishedComparison) -> Iterator[Section]:
    ranking, remarks = shown.ranking, ["In brackets are 95% intervals.", *shown.left_out_lines()]
    yield Section(f"Leaderboard{on_split(ranking.split)}", [*shown.leaderboard(), *remarks], wide=True)
    for pair in ranking.pairs:
        found = pair.comparison
        outcome = [f"B {comparison_tables.outcome_sentence(found)}."] if found.has_outcomes else []
        outcome = [line.replace("B better", "B is better") for line in outcome]
        yield Section(shown.pair_title(pair), [difference_table(found), *outcome, comparison_tables.SEED_CAVEAT], True)
        if not (table := shown.slice_table(pair)).empty:
            yield Section(f"{METRICS[found.metric].title} by slice: {shown.pair_title(pair)}", [table], wide=True)
    settled = [(name, run) for name, run in ranking.shared.runs.items() if not run.is_unsettled][:MAX_CURVES]
    metrics = {shown.names[name]: metrics_by_split(run)[ranking.split] for name, run in settled}
    if any(own.ranked for own in metrics.values()):
        yield Section("ROC curves", [overlaid_curves(metrics, "roc")])
        yield Section("Precision and recall", [overlaid_curves(metrics, "precision_recall")])
    for pair in ranking.pairs[:MAX_CHARTED_PAIRS]:
        yield from _pair_sections(shown, pair)


def _pair_sections(shown: PublishedComparison, pair: Pair) -> Iterator[Section]:
    found, name = pair.comparison, shown.names[pair.name_b]
    names = [feature for feature in features(found.a) if feature not in OF_THE_ANSWER and features(found.b)]
    for feature in [feature for feature in names if shown.rows or not quotes_data(found.a, feature)][:MAX_SLICE_CHARTS]:
        parts = [part for part in slice_differences(found, feature) if shown.rows or part.n >= MIN_SLICE]
        if sum(part.n > 1 for part in parts) > 1:  # otherwise it is a constant, or a kind of id
            yield Section(f"{name} by {feature}", [difference_figure(parts)])
    if shown.rows and found.has_outcomes and len(found.broken):
        table = comparison_tables.paired_nodes(found, found.broken).iloc[:MAX_BROKEN, :MAX_COLUMNS]
        yield Section(f"The first {found.a.task.noun}s that are worse in {name}", [written_table(table)], wide=True)
