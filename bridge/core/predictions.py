"""The one record that every input becomes, and that every metric, analysis and chart reads."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bridge.core.questions import SPLIT, TOLERANCE, Question, Reading
from bridge.core.scores import Scores
from bridge.core.splits import main_split
from bridge.metrics.base import SplitMetrics
from bridge.metrics.classification import Metrics, get_metric_type
from bridge.metrics.links import LinkMetrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.regression import RegressionMetrics, target_means

Level = Literal["node", "edge", "graph"]
Task = Literal["classification", "multilabel", "regression"]
Trust = Literal["scored", "verified", "reconstructed", "unsettled"]
LINK_CLASSES = ("no link", "link")
NOUNS: dict[Level, str] = {"node": "node", "edge": "pair", "graph": "graph"}
TRUST_MEANINGS: dict[Trust, str] = {
    "scored": "The model's own outputs were scored.",
    "verified": "Nothing was guessed: the model came with its recipe and split, or it reproduces a figure that was "
    "given for it.",
    "reconstructed": "Some settings were inferred from the weights, and every plausible reading agrees to within "
    "a point.",
    "unsettled": "Plausible readings of the model differ by more than a point, or its split is in doubt.",
}


@dataclass(frozen=True)
class Doubt:
    """A warning about a result. `kind` is one of the words listed in docs/api.md."""

    kind: str
    message: str

    @property
    def title(self) -> str:
        return self.kind.replace("_", " ").capitalize()


@dataclass(frozen=True)
class Origin:
    """What a result rests on. All of it is plain JSON, so that a saved run keeps it."""

    name: str
    trust: Trust
    dataset: str | None = None
    split: str = ""
    split_index: int | None = None
    notes: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    device: str | None = None
    model: dict[str, Any] | None = None
    epoch: int | None = None
    threshold: float | None = None  # that the user chose, for two classes
    plain_rows: bool = False  # a table that speaks of no graph, whose rows are therefore not called nodes
    questions: tuple[Question, ...] = ()  # what would settle an unsettled result, the most telling first
    named_links: bool = False  # pairs whose two classes mean no link and link, under names of the user's own


@dataclass(frozen=True, eq=False)
class Predictions:
    """One row for each item: a node, a pair of nodes or a graph.

    An item that a file left out has NaN scores, and is in no split. A link task is the classification of pairs, in
    which negatives are ordinary rows. For multilabel and regression, `labels` is (n, k) floats with NaN where
    unlabelled, and `class_names` names the k targets.
    """

    scores: Scores
    labels: np.ndarray  # -1 where unlabelled
    splits: dict[str, np.ndarray]  # the labelled rows that are counted
    ids: np.ndarray  # (n,), or (n, 2) for pairs
    class_names: tuple[str, ...]
    origin: Origin
    train_nodes: np.ndarray  # known even where a file holds only the test rows
    edges: np.ndarray | None = None  # (2, m): rows at the node level, and positions in `node_ids` at the edge level
    embeddings: np.ndarray | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    level: Level = "node"
    task: Task = "classification"
    groups: np.ndarray | None = None  # for links: each true pair is ranked among the negatives of its group
    node_ids: np.ndarray | None = None  # of the graph's nodes, where the rows are pairs and the graph is known
    readings: tuple[Reading, ...] = ()  # of a checkpoint, where several are plausible; `scores` are the first's

    def __post_init__(self) -> None:
        object.__setattr__(self, "scores", self.scores.at(self.origin.threshold))

    @property
    def n_classes(self) -> int:
        return self.scores.n_classes

    @property
    def main_split(self) -> str:
        return main_split(self.splits)

    @property
    def noun(self) -> str:
        """What one row is called."""
        return "row" if self.origin.plain_rows else NOUNS[self.level]

    @property
    def is_links(self) -> bool:
        is_edges = (self.level, self.task) == ("edge", "classification")
        return is_edges and (self.class_names == LINK_CLASSES or self.origin.named_links)

    @property
    def headline_metric(self) -> str:
        if self.task == "regression":
            return "rmse"
        if not self.scores.ranks:
            return "f1" if self.task == "multilabel" else "accuracy"
        if self.is_links or self.task == "multilabel" or self.scores.needs_threshold:
            return "roc_auc"
        return get_metric_type(self.origin.dataset or "") if self.level == "node" else "accuracy"

    @cached_property
    def metrics(self) -> dict[str, SplitMetrics]:
        return {name: self.metrics_on(rows) for name, rows in self.splits.items()}

    @cached_property
    def class_metrics(self) -> dict[str, Metrics]:
        """The same `metrics`, for what needs classes. Empty for other tasks."""
        return {name: one for name, one in self.metrics.items() if isinstance(one, Metrics)}

    @property
    def is_unsettled(self) -> bool:
        """If so, `scores` and `metrics` are only the likeliest reading's. Show `value` and `span` in their place."""
        return self.origin.trust == "unsettled"

    @property
    def is_split_in_doubt(self) -> bool:
        return any(question.setting == SPLIT for question in self.origin.questions)

    @property
    def lacks_range(self) -> bool:
        """Whether the result hangs on something that no reading covers, such as the split."""
        return any(question.leaves_no_range for question in self.origin.questions)

    @cached_property
    def reading_runs(self) -> tuple["Predictions", ...]:
        """The run under each of `readings`. Only a doubt about the split stays open in these."""
        questions = tuple(question for question in self.origin.questions if question.setting == SPLIT)
        trust = "reconstructed" if self.is_unsettled and not questions else self.origin.trust
        return tuple(
            replace(
                self,
                scores=reading.scores,
                origin=replace(self.origin, trust=trust, questions=questions, model=reading.model),
                embeddings=self.embeddings if reading is self.readings[0] else None,
                readings=(),
            )
            for reading in self.readings
        )

    def span(self, split: str, metric: str) -> tuple[float, float]:
        """The lowest and highest value that a metric may have: one value if settled, and NaN where none is known."""
        if self.lacks_range:
            return math.nan, math.nan
        values = [run.metrics[split].value(metric) for run in (self.reading_runs if self.is_unsettled else (self,))]
        return float(np.min(values)), float(np.max(values))

    def value(self, split: str, metric: str) -> float:
        """The value to show, which is NaN where it is undefined or in doubt."""
        value = self.metrics[split].value(metric)
        is_agreed = all(abs(end - value) <= TOLERANCE + 1e-9 for end in self.span(split, metric))
        return value if is_agreed or not self.is_unsettled else math.nan

    def metrics_on(self, rows: np.ndarray) -> SplitMetrics:
        scores, labels = self.scores.take(rows), self.labels[rows]
        if self.task == "regression":
            mean = target_means(self.labels[self.train_nodes])
            return RegressionMetrics(scores, labels, None if np.isnan(mean).any() else mean)
        if self.is_links:
            return LinkMetrics(scores, labels, None if self.groups is None else self.groups[rows])
        return (MultilabelMetrics if self.task == "multilabel" else Metrics)(scores, labels)

    @property
    def is_numbered(self) -> bool:
        """Whether the ids are only the positions of the rows."""
        return self.ids.ndim == 1 and self.ids.dtype.kind == "i" and bool((self.ids == np.arange(len(self.ids))).all())

    @property
    def has_node_graph(self) -> bool:
        return self.level == "node" and self.edges is not None

    def rows_named(self, split: str) -> str:
        return f"{self.noun}s" if split == "all" else f"{split} {self.noun}s"

    def id_texts(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Write each id as one text, a pair's as "3 → 7"."""
        texts = self.ids[rows].astype(np.dtypes.StringDType())
        return texts if texts.ndim == 1 else texts[:, 0] + " → " + texts[:, 1]

    def with_doubts(self, doubts: Iterable[Doubt]) -> "Predictions":
        return self.with_origin(doubts=(*self.origin.doubts, *doubts))

    def with_origin(self, **changes: Any) -> "Predictions":
        return replace(self, origin=replace(self.origin, **changes))
