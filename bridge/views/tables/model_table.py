"""The table of a paper: models in rows, datasets in columns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from bridge.analysis.table.cells import Across, Cell
from bridge.analysis.table.entries import Entry
from bridge.analysis.table.grouping import grouped
from bridge.analysis.table.ranking import Column, Ranking, rank_models
from bridge.core import Diagnostic, InputError, some
from bridge.evaluation.headline import judged_by
from bridge.metrics.table import METRICS, metric_named
from bridge.views.tables import table_formats as formats
from bridge.views.tables import table_wording as wording
from bridge.views.tables.question_tables import Unsettled, unsettled_among
from bridge.views.tables.spreadsheets import csv_bytes
from bridge.views.tables.table_formats import Style, Text

if TYPE_CHECKING:
    from bridge.evaluation.table_baselines import TableBaselines

DIGITS, MAX_DIGITS = 2, 6
SUFFIXES = (".tex", ".md", ".csv")


@dataclass(frozen=True, eq=False, repr=False)
class ModelTable:
    """Models by datasets, which `compare` returns with `across` of "splits", "seeds" or "both"."""

    ranking: Ranking
    digits: int = DIGITS
    missing_baselines: tuple[Diagnostic, ...] = ()

    @classmethod
    def of(
        cls,
        entries: Sequence[Entry],
        across: Across = "both",
        *,
        on: str | None = None,
        metric: str | None = None,
        all_splits: bool = False,
        baselines: "TableBaselines | None" = None,
        digits: int = DIGITS,
    ) -> "ModelTable":
        check_digits(digits)
        if metric is not None:
            metric = metric_named(metric)
            entries = [judged_by(entry, metric) for entry in entries]
        ranking = rank_models(entries, across, on=on, metric=metric, all_splits=all_splits, fit_baselines=baselines)
        locked = dict.fromkeys(
            (title, why, column.dataset)
            for column in ranking.columns
            for cell in column.cells.values()
            for entry in cell.entries
            for title, why in (baselines.locked.get((entry, column.metric), {}) if baselines else {}).items()
        )
        missing = (
            Diagnostic("baseline", f"{title} is missing on {some(item[2] for item in items)}. {why.message}", why.hint)
            for (title, why), items in grouped(locked, lambda item: item[:2]).items()
        )
        return cls(ranking, digits, tuple(missing))

    @property
    def notes(self) -> list[Diagnostic]:
        return [*wording.notes(self.ranking), *self.missing_baselines]

    @property
    def left_out(self) -> list[str]:
        """The runs that are in no mean."""
        return list(self.left_out_frame()["run"])

    def left_out_frame(self) -> pd.DataFrame:
        """One row for each run that is in no mean, with the reason."""
        rows = []
        for column in self.ranking.columns:
            waiting = [entry for entries in column.selection.unsettled.values() for entry in entries]
            for why, entries in (column.selection.left_out | {"a run of their model is unsettled": waiting}).items():
                rows += [(entry.name, column.dataset, why) for entry in entries]
        return pd.DataFrame(rows, columns=["run", "dataset", "reason"])

    @property
    def entries(self) -> list[Entry]:
        """Every run that was given."""
        return self.ranking.entries

    @property
    def unsettled_entries(self) -> dict[Entry, str]:
        """The runs whose questions keep a cell empty, each with the rows that its column counts."""
        waiting = ((column, runs) for column in self.ranking.columns for runs in column.selection.unsettled.values())
        return {entry: column.on for column, entries in waiting for entry in entries if entry.is_unsettled}

    def unsettled(self) -> list[Unsettled]:
        return [unsettled_among({entry.name: entry.load()}, on)[0] for entry, on in self.unsettled_entries.items()]

    def caption(self, style: Style = formats.HTML) -> str:
        return wording.caption(self.ranking, style)

    def _cells(self) -> Iterator[tuple[Column, str, Cell]]:
        return ((column, model, cell) for column in self.ranking.columns for model, cell in column.cells.items())

    def frame(self) -> pd.DataFrame:
        """One row for each model on each dataset. Shares are from 0 to 1, and `p` is after the correction."""
        return pd.DataFrame(
            [
                (
                    *(model, column.dataset, column.metric, column.on, cell.spread.mean, cell.spread.std),
                    *(cell.spread.n, len(cell.entries), cell.standing, cell.adjusted_p),
                    self.ranking.mean_ranks.get(model, math.nan),
                )
                for column, model, cell in self._cells()
            ],
            columns=["model", "dataset", "metric", "on", "mean", "std", "n", "n_runs", "standing", "p", "mean_rank"],
        )

    def runs_frame(self) -> pd.DataFrame:
        """One row for each run that is counted."""
        rows = [
            (
                *(entry.name, model, column.dataset, entry.origin.split_index, entry.origin.seed, column.metric),
                *(entry.value(column.on, column.metric), entry.origin.trust),
                ", ".join(dict.fromkeys(warning.code for warning in entry.warnings)),
            )
            for column, model, cell in self._cells()
            if model not in self.ranking.baselines
            for entry in cell.entries
        ]
        names = ["run", "model", "dataset", "split", "seed", "metric", "value", "trust", "warnings"]
        return pd.DataFrame(rows, columns=names).astype({"split": "Int64", "seed": "Int64"})

    @cached_property
    def head(self) -> list[list[Text]]:
        """The datasets, and below them their metrics if those differ."""
        columns, rank = self.ranking.columns, ["Mean rank"] if self.ranking.mean_ranks else []
        lines = [["Model", *(column.dataset for column in columns), *rank]]
        if len({column.metric for column in columns}) > 1:
            lines.append(["", *(wording.metric_text(column.metric) for column in columns), *("" for _ in rank)])
        return [[Text(text) for text in line] for line in lines]

    @property
    def flat_head(self) -> list[Text]:
        return [
            Text(f"{top.text} ({low[0].text})" if low and low[0].text else top.text)
            for top, *low in zip(*self.head, strict=True)
        ]

    @cached_property
    def rows(self) -> list[list[Text]]:
        ranking, rows = self.ranking, []
        for model in ranking.models:
            row = [Text(model), *(wording.cell_text(ranking, column, model, self.digits) for column in ranking.columns)]
            if ranks := ranking.mean_ranks:
                row.append(Text(f"{ranks[model]:.2f}" if model in ranks else wording.NO_RUNS))
            rows.append(row)
        return rows

    def texts(self, style: Style = formats.TERMINAL) -> pd.DataFrame:
        rows = [[style.written(cell) for cell in row] for row in self.rows]
        titles: list[str] = []
        for title in map(style.written, self.flat_head):  # a dataset may be called Model
            titles.append(f"{title} (dataset)" if title in titles else title)
        return pd.DataFrame(rows, columns=titles)

    def latex(self) -> str:
        """A `table` environment, for the booktabs package."""
        n_models = len(self.rows) - len(self.ranking.baselines)
        blocks = [block for block in (self.rows[:n_models], self.rows[n_models:]) if block]
        return formats.latex_table(self.head, blocks, self.caption(formats.LATEX))

    def markdown(self) -> str:
        """The table, followed by its caption."""
        return formats.markdown_table(self.flat_head, self.rows, self.caption(formats.MARKDOWN))

    def csv(self) -> str:
        """The same layout with unrounded numbers: each dataset has a mean, a deviation, its runs and a standing."""
        models = self.ranking.models
        columns: dict[str, Any] = {formats.FIRST_CSV_COLUMN: models}
        for column in self.ranking.columns:
            cells, unsettled = [column.cells.get(model) for model in models], column.selection.unsettled
            start = f"{column.dataset} {column.on} {column.metric}"
            columns[f"{start} mean"] = [cell.spread.mean if cell else math.nan for cell in cells]
            columns[f"{start} std"] = [cell.spread.std if cell else math.nan for cell in cells]
            columns[f"{column.dataset} runs"] = [len(cell.entries) if cell else 0 for cell in cells]
            columns[f"{column.dataset} standing"] = [
                cell.standing if cell else wording.UNSETTLED if model in unsettled else None
                for model, cell in zip(models, cells, strict=True)
            ]
        columns[formats.LAST_CSV_COLUMN] = [self.ranking.mean_ranks.get(model, math.nan) for model in models]
        frame = pd.DataFrame(columns).rename(columns=lambda name: " ".join(name.split()))
        return csv_bytes(frame).decode("utf-8-sig")

    def file(self, suffix: str) -> bytes:
        """Take one of SUFFIXES. Excel reads a CSV file as UTF-8 only if it starts with the byte order mark."""
        if suffix == ".csv":
            return self.csv().encode("utf-8-sig")
        return {".tex": self.latex, ".md": self.markdown}[suffix]().encode()

    def as_record(self) -> dict[str, Any]:
        ranking = self.ranking
        pairs = [
            {"a": model, "b": column.best, "dataset": column.dataset}
            | {
                column.metric: {key: getattr(test, key) for key in ("a", "b", "p", "method")}
                | {"p_adjusted": cell.adjusted_p, "sentence": wording.difference_text(cell)}
            }
            for column, model, cell in self._cells()
            if (test := cell.against_best)
        ]
        return {
            "on": ranking.columns[0].on,
            "across": ranking.across,
            "datasets": [{"name": one.dataset, "on": one.on, "metric": one.metric} for one in ranking.columns],
            "models": [self._cell_record(*cell) for cell in self._cells()],
            "pairs": pairs,
            "left_out": self.left_out,
            "notes": [str(note) for note in self.notes],
            "table": {"markdown": self.markdown(), "latex": self.latex(), "csv": self.csv()},
        }

    def _cell_record(self, column: Column, model: str, cell: Cell) -> dict[str, Any]:
        first, is_baseline = cell.entries[0].abstract, model in self.ranking.baselines
        metrics = dict.fromkeys([*first.metrics, column.metric])
        parts = [part for part in first.sizes if all(part in entry.abstract.sizes for entry in cell.entries)]
        spreads = {part: {metric: cell.spread_of(part, metric) for metric in metrics} for part in parts}
        row = [Text(model)]
        for metric, spread in spreads[column.on].items():
            partly = f"({spread.n} of {cell.spread.n})" if 0 < spread.n < cell.spread.n else ""
            row.append(Text(wording.spread_text(spread, metric, self.digits), remark=partly))
        return {
            "name": model,
            "dataset": column.dataset,
            "baseline": is_baseline,
            "runs": [] if is_baseline else [entry.name for entry in cell.entries],
            "split_indices": cell.split_indices,
            "splits": {part: {name: asdict(one) for name, one in found.items()} for part, found in spreads.items()},
            "standing": cell.standing,
            "mean_rank": self.ranking.mean_ranks.get(model),
            "markdown": formats.markdown_row(row),
            "latex": formats.latex_row(row),
        }

    def details(self, column: Column) -> pd.DataFrame:
        """Each model's main metrics on one dataset, on each of train, val and test."""
        rows = []
        for model, cell in column.cells.items():
            for part, spreads in self._cell_record(column, model, cell)["splits"].items():
                texts = {
                    METRICS[name].title: wording.spread_text(cell.spread_of(part, name), name, self.digits)
                    for name in spreads
                }
                rows.append({"Model": model, "On": part, **texts})
        return pd.DataFrame(rows).fillna("")

    def __repr__(self) -> str:
        return f"{self.texts().to_string(index=False)}\n{self.caption(formats.TERMINAL)}"

    def _repr_html_(self) -> str:
        notes = " ".join(note.message for note in self.notes)
        return formats.html_table(self.flat_head, self.rows, f"{self.caption()} {notes}".strip())


def check_digits(digits: int) -> None:
    if not 0 <= digits <= MAX_DIGITS:
        raise InputError(f"A table cannot show {digits} decimals.", f"Give 0 to {MAX_DIGITS}.", options=["--digits"])
