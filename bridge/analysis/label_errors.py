"""Rank the labels that the model and the neighbours both speak against.

Each class gets a vote from the model, and votes from the nodes one and two steps away. What a neighbour's class says is
counted from the graph, so unlike neighbours are evidence too. Val decides how much each vote weighs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.analysis.structure import Neighbours, structure_of
from bridge.core import NO_ROWS, InputError, MissingError, Predictions, UnsupportedError
from bridge.core.scores import log_softmax
from bridge.core.validation import usable_rows
from bridge.metrics.confusion import ratio

NOISE = 0.05  # the share of wrong labels that the weights allow for
MIN_FITTED, MAX_FITTED = 30, 5000  # rows on which the weights are fitted
_LOWEST = -20.0  # log-probability, so that the model alone can veto no class


@dataclass(frozen=True, eq=False)
class LabelErrors:
    """The arrays have an entry for each labelled row that has scores, the most doubtful first."""

    rows: np.ndarray
    support: np.ndarray  # the probability of the row's label, by all the votes; without a graph, the model's own
    suggested: np.ndarray  # the likeliest other class
    is_listed: np.ndarray  # the label is probably wrong
    uses_graph: bool
    memorised: float  # from 0, where the model errs as often on train as elsewhere, to 1, where it never does

    @cached_property
    def n_listed(self) -> int:
        return int(self.is_listed.sum())


def why_no_label_errors(run: Predictions) -> InputError | None:
    if not run.task.has_classes or run.task.is_recommendation:
        return UnsupportedError("Doubtful labels are found among classes.", "List the largest errors instead.")
    if not run.scores.has_probabilities:
        return MissingError("Finding doubtful labels needs probabilities.", "Save logits or probabilities.")
    return None


def label_errors(run: Predictions) -> LabelErrors:
    if refusal := why_no_label_errors(run):
        raise refusal
    rows = np.flatnonzero((run.labels >= 0) & usable_rows(run.scores.values))
    in_train = np.isin(rows, run.train_nodes)
    labels, own = run.labels[rows], run.scores.log_probabilities[rows]
    memorised = _memorised(own.argmax(axis=1) != labels, in_train)
    fitted_on = np.flatnonzero(np.isin(rows, run.splits.get("val", run.splits.get("all", NO_ROWS))) & ~in_train)
    fitted_on = np.random.default_rng(0).permutation(fitted_on)[: MAX_FITTED if len(fitted_on) >= MIN_FITTED else 0]
    uses_graph = run.has_node_graph and len(fitted_on) > 0
    votes = np.stack([own.clip(min=_LOWEST), *(_graph_votes(run, rows) if uses_graph else ())], -1, dtype=np.float32)
    weights = on_train = _weights(votes[fitted_on], labels[fitted_on], start=np.eye(votes.shape[-1])[0])
    if uses_graph:  # on train, the model repeats the labels that it has learnt by heart, so the graph has more say
        without_model = np.r_[0, _weights(votes[fitted_on, :, 1:], labels[fitted_on], start=weights[1:])]
        on_train = (1 - memorised) * weights + memorised * without_model
    joint = log_softmax(np.einsum("ncv,nv->nc", votes, np.where(in_train[:, None], on_train, weights)))
    support = (joint if uses_graph else own)[np.arange(len(rows)), labels]
    suggested, is_listed = _verdicts(np.exp(joint), labels)
    order = np.argsort(support, kind="stable")
    return LabelErrors(rows[order], np.exp(support[order]), suggested[order], is_listed[order], uses_graph, memorised)


def _verdicts(probabilities: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's likeliest other class, and whether its label is probably wrong.

    For that, the label must be less likely than twice the chance of a slip. The other class must also be as likely as
    it is for its own rows on average, as in confident learning.
    """
    n_classes, own = probabilities.shape[1], np.arange(probabilities.shape[1]) == labels[:, None]
    of_label, others = probabilities[own], np.where(own, -1, probabilities)
    usual = ratio(np.bincount(labels, of_label, n_classes), np.bincount(labels, minlength=n_classes))
    suggested = others.argmax(axis=1)
    is_unlikely = of_label < 2 * _slips(labels, n_classes)
    return suggested, is_unlikely & ~(others.max(axis=1) < usual[suggested])


def _slips(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """The chance that a row of another class is given each of these labels. A rare class cannot be all slips."""
    return NOISE * np.minimum(1 / (n_classes - 1), 3 * np.bincount(labels)[labels] / len(labels))


def _memorised(is_wrong: np.ndarray, in_train: np.ndarray) -> float:
    if in_train.all() or not in_train.any() or not is_wrong[~in_train].any():
        return 0.0
    return max(0.0, 1 - float(is_wrong[in_train].mean() / is_wrong[~in_train].mean()))


def _graph_votes(run: Predictions, rows: np.ndarray) -> list[np.ndarray]:
    """Return (len(rows), n_classes) log-likelihoods, none of which reads a row's own label or outputs."""
    neighbours, n_rows = structure_of(run).neighbours, len(run.labels)
    given, predicted = np.zeros((2, len(neighbours.degree), run.n_classes), dtype=np.float32)
    labelled = np.flatnonzero(run.labels >= 0)
    given[labelled, run.labels[labelled]] = 1
    predicted[:n_rows] = np.nan_to_num(np.exp(run.scores.log_probabilities))
    # Test labels are evidence about their neighbours, but what is to be made of that is not learnt from them.
    classes = np.where(np.isin(rows, run.splits.get("test", NO_ROWS))[:, None], predicted[rows], given[rows])
    tallies = [*_around(neighbours, given), *_around(neighbours, predicted)]
    prior = np.log((classes.sum(axis=0) + 1) / (len(rows) + run.n_classes))
    return [*(_likelihoods(tally[rows], classes) for tally in tallies), np.broadcast_to(prior, classes.shape)]


def _around(neighbours: Neighbours, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sum the values of each node's neighbours, and the means of those neighbours' other neighbours."""
    from scipy.sparse import csr_array

    n_nodes, ones = len(values), np.ones(len(neighbours.targets), dtype=np.float32)
    adjacency = csr_array((ones, neighbours.targets, neighbours.starts), shape=(n_nodes, n_nodes))
    near = adjacency @ values
    shares = (1 / np.maximum(neighbours.degree - 1, 1)).astype(np.float32)[:, None]
    return near, (adjacency @ (near * shares) - (adjacency @ shares) * values).clip(min=0)


def _likelihoods(tallies: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """How well each class explains a row's tally. Neighbours repeat each other, so n of them count as the root of n."""
    damped = tallies / np.sqrt(tallies.sum(axis=1, keepdims=True).clip(min=1))
    counts = classes.T @ damped
    counts += (counts.sum(axis=0) + 1e-3) / (counts.sum() + 1e-3) * len(counts)  # so that a small class says little
    return damped @ np.log(counts / counts.sum(axis=1, keepdims=True)).T


def _weights(votes: np.ndarray, labels: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Weigh (n, n_classes, n_votes) votes so that these labels, some of them wrong, are likeliest."""
    from scipy.optimize import minimize

    votes, rows, slips = votes.astype(np.float64), np.arange(len(labels)), _slips(labels, votes.shape[1])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = np.exp(log_softmax(votes @ weights))
        if_right = (1 - NOISE) * probabilities[rows, labels]
        likelihood = if_right + slips
        slopes = votes[rows, labels] - np.einsum("nc,ncv->nv", probabilities, votes)
        away = weights - start
        return away @ away - np.log(likelihood).sum(), 2 * away - (if_right / likelihood) @ slopes

    return minimize(loss, start, jac=True, bounds=[(0, None)] * len(start)).x
