"""What the explanations of many rows have in common, such as those of a confusion cell or a slice."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from bridge.core import Dataset, Predictions
from bridge.explain.explainer import Explainer, Explanation
from bridge.explain.network import Network

SAMPLE, MIN_SAMPLE = 20, 5
BUDGET = 1e10  # in the probes' units of work, about ten seconds
_STRONG = 0.25  # an edge or a feature counts from this share of the strongest one's effect


class Trait(NamedTuple):
    is_feature: bool  # or else a kind of edge
    name: str
    n_explanations: int  # in which it is strong
    effect: float  # its mean among those


class Common(NamedTuple):
    n_rows: int
    sample: list[Explanation]
    traits: list[Trait]  # that more than one has, the commonest first


def in_common(explainer: Explainer, rows: np.ndarray, size: int = SAMPLE) -> Common:
    sample: list[Explanation] = []
    for row in np.random.default_rng(0).permutation(np.sort(rows))[:size]:
        if len(sample) >= MIN_SAMPLE and sum(explanation.work for explanation in sample) > BUDGET:
            break
        sample.append(explainer.explain(int(row)))
    effects: dict[tuple[bool, str], list[float]] = defaultdict(list)
    for explanation in sample:
        for trait, effect in _traits(explainer.run, explanation).items():
            effects[trait].append(effect)
    traits = [Trait(*trait, len(each), float(np.mean(each))) for trait, each in effects.items() if len(each) > 1]
    return Common(len(rows), sample, sorted(traits, key=lambda trait: (-trait.n_explanations, -trait.effect)))


def _traits(run: Predictions, explanation: Explanation) -> dict[tuple[bool, str], float]:
    """Add up the effects of the strong supporting edges, by their relation, their sender and its class."""
    network, found = explanation.network, defaultdict[tuple[bool, str], float](float)
    own = network.nodes_of(explanation.row)
    for edge in explanation.edges:
        if edge.effect <= _STRONG * explanation.edges[0].effect:
            continue
        sender = network.directed(edge.source, edge.target)[0]
        kinds = [f"{edge.relation} edges"] if edge.relation else []
        if network.graph_ids is not None:
            kinds += _kinds_by_category(network, np.array(edge[:2]))
        elif sender in own:
            kinds.append(f"edges from the {run.task.noun} itself")
        else:
            kinds += [f"edges from node {network.node_name(sender)}", *_kinds_by_class(network.dataset, sender)]
        for kind in kinds:
            found[False, kind] += edge.effect
    supporting = [feature for feature in explanation.features if feature.effect > 0]
    for feature in supporting:
        if feature.effect > _STRONG * supporting[0].effect:
            found[True, feature.name] = feature.effect
    return found


def _kinds_by_class(dataset: Dataset, node: int) -> list[str]:
    if not dataset.class_names or node >= dataset.n_nodes:
        return []
    label = dataset.labels[node]
    return [f"edges from nodes labelled {dataset.class_names[label]}" if label >= 0 else "edges from unlabelled nodes"]


def _kinds_by_category(network: Network, ends: np.ndarray) -> list[str]:
    if (columns := network.categories(ends)) is None:
        return []
    first, second = (network.feature_names[0][column] for column in np.sort(columns))
    return [f"edges between {first} and {second}"]
