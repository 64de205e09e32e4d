"""The one record that every input becomes, and that every metric, analysis and chart reads."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from bridge.core.errors import Diagnostic
from bridge.core.graph_types import GraphTypes
from bridge.core.ids import coded, positions
from bridge.core.questions import SPLIT, Candidate, Question
from bridge.core.scores import Scores
from bridge.core.splits import Parts, main_split
from bridge.core.task import LINK_CLASSES, RECOMMENDATION, TASKS, Level, TargetKind, Task, get_metric_type

Trust = Literal["scored", "verified", "reconstructed", "unsettled"]
TRUST_MEANINGS: dict[Trust, str] = {
    "scored": "The model's own outputs were scored.",
    "verified": "Nothing was guessed: the model came with its script, or with its recipe and split, or it reproduces "
    "a figure that was given for it.",
    "reconstructed": "Some settings were inferred from the weights, and every plausible reading agrees to within "
    "a point.",
    "unsettled": "Plausible readings of the model differ by more than a point, or its split is in doubt.",
}
_MANY_NEGATIVES = 10  # in the median group, from which links are judged as recommendations
_RARE = 0.1  # the share of positives below which accuracy and ROC AUC are high for nearly any model


@dataclass(frozen=True)
class Origin:
    """What a result rests on. All of it is plain JSON, so that a saved run keeps it."""

    name: str
    trust: Trust
    dataset: str | None = None
    split: str = ""
    split_index: int | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()
    device: str | None = None
    model: dict[str, Any] | None = None
    epoch: int | None = None
    threshold: float | None = None  # that the user chose, for two classes
    threshold_rule: str | None = None  # that chose it on val, as it is typed: "recall=0.9"
    plain_rows: bool = False  # a table that speaks of no graph, whose rows are therefore not called nodes
    questions: tuple[Question, ...] = ()  # what would settle an unsettled result, the most telling first
    named_links: bool = False  # pairs whose two classes mean no link and link, under names of the user's own
    filters_known_links: bool = True  # a run that was saved with unfiltered ranks keeps its numbers
    model_name: str | None = None  # that the runs of one model share, over splits, seeds and datasets
    seed: int | None = None
    tags: tuple[str, ...] = ()
    metric: str | None = None  # the headline, where the user chose it
    files: tuple[tuple[str, str], ...] = ()  # the name and the SHA-256 of each file that it was made from
    proposed: tuple[str, ...] = ()  # the fields that only a name or a path gave
    as_scored: tuple[str | None, int | None] | None = None  # `dataset` and `split_index`, before either was relabelled
    has_ids: bool = False  # its file named the rows, so ids that count from 0 are more than row numbers

    @property
    def scored_dataset(self) -> str | None:
        """The dataset that the rows were matched with. `dataset` is a label, and no number may follow from it."""
        return self.as_scored[0] if self.as_scored else self.dataset

    @property
    def scored_split(self) -> int | None:
        return self.as_scored[1] if self.as_scored else self.split_index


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
    edges: np.ndarray | None = None  # (2, m) positions in `node_ids`, or rows where there are none
    embeddings: np.ndarray | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    level: Level = "node"
    target_kind: TargetKind = "classification"
    groups: np.ndarray | None = None  # such as each row's user. A true link is ranked among the negatives of its group.
    node_ids: np.ndarray | None = None  # of all the graph's nodes, where the rows are pairs or the nodes of one type
    types: GraphTypes | None = None  # of `node_ids` and `edges`. Rows that are nodes are the first of those.
    times: np.ndarray | None = None  # of the rows: float64 or datetime64[s], with NaN or NaT where unknown
    edge_times: np.ndarray | None = None
    unlabelled: Parts = field(default_factory=dict)  # of two classes: each split's rows with a score but no label
    candidates: tuple[Candidate, ...] = ()  # of a checkpoint, where several are plausible; `scores` are the first's

    def __post_init__(self) -> None:
        object.__setattr__(self, "scores", self.scores.at(self.origin.threshold))

    @property
    def n_classes(self) -> int:
        return self.scores.n_classes

    @property
    def main_split(self) -> str:
        return main_split(self.splits)

    @cached_property
    def task(self) -> Task:
        """Its metrics begin with the headline, where the user chose one or positives are rare."""
        task = self._usual_task
        chosen, of_rare = self.origin.metric, self._metric_of_rare_positives
        second = "roc_auc" if of_rare == "average_precision" else None  # which says more than accuracy
        leading = [name for name in (chosen, of_rare, second) if name]
        return replace(task, metrics=tuple(dict.fromkeys([*leading, *task.metrics])))

    @cached_property
    def _usual_task(self) -> Task:
        has_link_classes = self.class_names == LINK_CLASSES or self.origin.named_links
        if (self.level, self.target_kind) == ("edge", "classification") and has_link_classes:
            return RECOMMENDATION if self._recommends() else TASKS["links"]
        return TASKS[self.target_kind].at(self.level, "row" if self.origin.plain_rows else "")

    def _recommends(self) -> bool:
        if self.groups is None or not self.scores.ranks:
            return False
        rows = self.splits[self.main_split]
        n_negatives = np.bincount(coded(self.groups[rows])[1], self.labels[rows] == 0)
        return bool(np.median(n_negatives) >= _MANY_NEGATIVES)

    @property
    def headline_metric(self) -> str:
        return self.origin.metric or self._metric_of_rare_positives or self.usual_metric

    @property
    def usual_metric(self) -> str:
        """The metric in which results on this task or dataset are published, whatever the user chose."""
        task = self._usual_task
        if self.target_kind != "regression" and not self.scores.ranks:
            return "accuracy" if task.has_classes else "f1"
        if self.scores.needs_threshold and not task.is_recommendation:
            return "roc_auc"
        return self._published_metric if task.name == "classification" else task.metrics[0]

    @property
    def _published_metric(self) -> str:
        return get_metric_type(self.origin.scored_dataset or "") if self.level == "node" else "accuracy"

    @cached_property
    def has_rare_positives(self) -> bool:
        """Whether there are two classes, and the second is rare in the split that is reported."""
        if self._usual_task.name != "classification" or self.n_classes != 2 or not self.splits:
            return False
        labels = self.labels[self.splits[self.main_split]]
        return bool(0 < np.count_nonzero(labels == 1) < _RARE * len(labels))

    @property
    def _metric_of_rare_positives(self) -> str | None:
        if not self.has_rare_positives or self._published_metric != "accuracy":
            return None
        return "average_precision" if self.scores.ranks else "f1"

    @property
    def is_unsettled(self) -> bool:
        """If so, `scores` are only the likeliest reading's. Show `metric_value` and `metric_range`."""
        return self.origin.trust == "unsettled"

    @property
    def has_split_question(self) -> bool:
        return any(question.setting == SPLIT for question in self.origin.questions)

    @property
    def has_unknowable_split(self) -> bool:
        """Whether its split is known to be another than the model's, so that no figure on it can be right."""
        return any(question.setting == SPLIT and question.is_open_ended for question in self.origin.questions)

    @property
    def lacks_range(self) -> bool:
        """Whether the result hangs on something that no reading covers, such as the split."""
        return any(question.leaves_no_range for question in self.origin.questions)

    @cached_property
    def candidate_runs(self) -> tuple[Self, ...]:
        return tuple(map(self.under, self.candidates))

    def under(self, candidate: Candidate) -> Self:
        """The run under one of `candidates`. Only a doubt about the split stays open in it."""
        questions = tuple(question for question in self.origin.questions if question.setting == SPLIT)
        trust = "reconstructed" if self.is_unsettled and not questions else self.origin.trust
        threshold = candidate.threshold if self.origin.threshold_rule else self.origin.threshold
        origin = replace(self.origin, trust=trust, questions=questions, model=candidate.model, threshold=threshold)
        embeddings = self.embeddings if candidate is self.candidates[0] else None
        return replace(self, scores=candidate.scores, origin=origin, embeddings=embeddings, candidates=())

    @property
    def is_numbered(self) -> bool:
        """Whether the ids are only the positions of the rows."""
        return self.ids.ndim == 1 and self.ids.dtype.kind == "i" and bool((self.ids == np.arange(len(self.ids))).all())

    @property
    def has_ranking_groups(self) -> bool:
        """The groups of other rows than links, such as sites, make no ranking."""
        return self.task.is_links and self.groups is not None

    @property
    def has_node_graph(self) -> bool:
        return self.level == "node" and self.edges is not None

    @property
    def has_pair_graph(self) -> bool:
        return self.level == "edge" and self.node_ids is not None

    @cached_property
    def pair_ends(self) -> np.ndarray:
        """The (2, n) positions in `node_ids` of each pair's nodes."""
        assert self.node_ids is not None
        if self.types is None:
            return positions(self.ids.ravel(), self.node_ids).reshape(-1, 2).T
        sides = zip(self.ids.T, map(self.types.nodes_of, self.types.end_types), strict=True)
        return np.stack([nodes.start + positions(ids, self.node_ids[nodes]) for ids, nodes in sides])

    @cached_property
    def pair_numbers(self) -> np.ndarray:
        """The (2, n) numbers of each pair's nodes: `pair_ends`, or without a graph their places among all the ids."""
        return self.pair_ends if self.has_pair_graph else coded(self.ids.ravel())[1].reshape(-1, 2).T

    def rows_named(self, split: str) -> str:
        return f"{self.task.noun}s" if split == "all" else f"{split} {self.task.noun}s"

    def id_texts(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Write each id as one text, a pair's as "3 → 7"."""
        texts = self.ids[rows].astype(np.dtypes.StringDType())
        return texts if texts.ndim == 1 else texts[:, 0] + " → " + texts[:, 1]

    def with_notes(self, *notes: str) -> Self:
        return self.with_origin(notes=(*self.origin.notes, *notes))

    def with_warnings(self, warnings: Iterable[Diagnostic]) -> Self:
        return self.with_origin(warnings=(*self.origin.warnings, *warnings))

    def with_origin(self, **changes: Any) -> Self:
        return replace(self, origin=replace(self.origin, **changes))
