"""Runs side by side, or one training over its epochs, in Python."""

import json
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from bridge.analysis.comparison import compare_slices, slice_differences
from bridge.analysis.series import EpochCurve
from bridge.analysis.slices import feature_named
from bridge.api.display import Judged, Part, Shown
from bridge.core import AmbiguousError, MismatchError, MissingError
from bridge.evaluation.gate.verdict import Verdict
from bridge.evaluation.results import strict_json
from bridge.metrics.by_split import metrics_by_split
from bridge.report import Report
from bridge.views.compared import Compared
from bridge.views.tables import comparison_tables, series_tables
from bridge.views.tables.question_tables import unsettled_among, unsettled_table

if TYPE_CHECKING:
    import plotly.graph_objects as go

_TEST = ["value_a", "value_b", "difference", "p", "significant"]


class Comparison(Judged):
    """What `compare` returns for runs side by side. Each later run, b, is tested against the first, a."""

    def __init__(self, compared: Compared) -> None:
        self._compared, self._ranking = compared, compared.ranking

    @property
    def headline_metric(self) -> str:
        """The metric by which the runs are ranked."""
        return self._ranking.metric

    def leaderboard(self) -> pd.DataFrame:
        """The best run first, on the rows that all share, with 95% intervals."""
        return self._ranking.board.copy()

    def pairs(self) -> pd.DataFrame:
        """One paired test for each later run and main metric."""
        rows = [
            (pair.name_a, pair.name_b, pair.comparison.n, metric, *_tested(test), test.method)
            for pair in self._ranking.pairs
            for metric, test in pair.comparison.differences.items()
        ]
        return pd.DataFrame(rows, columns=["a", "b", "n", "metric", *_TEST, "method"])

    def slices(self, *by: str) -> pd.DataFrame:
        """The headline in each slice of these columns, or of those that `by=` named. `p` is corrected for them all."""
        rows = [
            (pair.name_a, pair.name_b, part.feature, part.label, part.n, part.metric, *_tested(part))
            for pair in self._ranking.pairs
            for part in (compare_slices(pair.comparison, by) if by else pair.slices)
        ]
        return pd.DataFrame(rows, columns=["a", "b", "by", "value", "n", "metric", *_TEST])

    def left_out(self) -> pd.DataFrame:
        """Each row that the runs do not share, and why."""
        rows = [
            (part.run, row_id, part.reason) for part in self._ranking.shared.left_out for row_id in part.ids.tolist()
        ]
        return pd.DataFrame(rows, columns=["run", "id", "reason"])

    def figure(self, kind: Literal["roc", "precision_recall", "slices"] = "roc", *, by: str = "") -> "go.Figure":
        """Every run's curve, or how the second run differs from the first in each slice by `by`."""
        from bridge.views.figures.bars import difference_figure
        from bridge.views.figures.of_run import overlaid_curves

        if not self._ranking.pairs:
            raise AmbiguousError("Fewer than two runs are settled.", "Answer their questions first.")
        found = self._ranking.pairs[0].comparison
        offered = ["slices"] if found.a.task.kind == "regression" else ["roc", "precision_recall", "slices"]
        if kind not in offered:
            raise MismatchError(f"These runs have no figure {kind!r}.", f"Choose from {', '.join(offered)}.")
        if kind != "slices":
            runs = {name: run for name, run in self._ranking.shared.runs.items() if not run.is_unsettled}
            return overlaid_curves({name: metrics_by_split(run)[found.split] for name, run in runs.items()}, kind)
        if not (parts := slice_differences(found, feature_named(found.a, by))):
            raise MissingError(f"No slice by {by} can be compared.", "Choose another column.")
        return difference_figure(parts)

    def as_dict(self) -> dict[str, Any]:
        """What the command prints with --json."""
        return dict(json.loads(strict_json(self._compared.as_record())))

    def report(self, *, rows: bool = True) -> Report:
        """The HTML report. With `rows=False`, it holds no id and no value of the data."""
        return Report(self._compared.report_html(rows=rows))

    def summary(self, *, rows: bool = True) -> str:
        """Markdown for a pull request."""
        return self._compared.summary_markdown(rows=rows)

    @property
    def _verdict(self) -> Verdict | None:
        return self._compared.verdict

    def _parts(self) -> list[Part]:
        results = self._compared.results
        unsettled = unsettled_among({name: own.run for name, own in results.items()}, self._ranking.split)
        return [
            *comparison_tables.ranking_lines(self._ranking, results),
            *(["Unsettled, with no rank:", unsettled_table(unsettled)] if unsettled else []),
            *map("Warning ({kind}) on {run}: {message}".format_map, self._compared.warning_records()),
            *self._verdict_parts(),
        ]


def _tested(test: Any) -> tuple[float, float, float, float, bool]:
    return test.a, test.b, test.difference, test.p, test.significant


class Epochs(Shown):
    """What `compare` returns with across="epochs"."""

    def __init__(self, curve: EpochCurve) -> None:
        self._curve = curve

    @property
    def best_epoch(self) -> int | None:
        """On val."""
        return self._curve.best_epoch

    def frame(self) -> pd.DataFrame:
        """The headline of each split at each epoch."""
        return pd.DataFrame(self._curve.values, pd.Index(self._curve.epochs, name=self._curve.unit))

    def figure(self) -> "go.Figure":
        """The headline over the epochs, with a line for each split."""
        from bridge.views.figures.curves import epochs_figure

        return epochs_figure(self._curve)

    def _parts(self) -> list[Part]:
        return [series_tables.epoch_text_table(self._curve), series_tables.best_epoch_sentence(self._curve)]
