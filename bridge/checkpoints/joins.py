"""Which layers' outputs are joined, by jumping knowledge or as parallel branches.

A concatenation shows in the widths. A max or a sum does not, and nor does which input a layer of that width is given.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from bridge.checkpoints.layer_types import Layer

Sources = tuple[int, ...]  # places among the layers that are not norms, where -1 stands for the features
Fork = tuple[Sources, ...]  # branches that take one input, each as the places of its layers
BEFORE, WITH_LINEAR = "before-activation", "linear-before-activation"


class Wiring(NamedTuple):
    forks: tuple[Fork, ...] = ()
    is_added: bool = True  # or else the head joins the branches


def without_norms(order: Sequence[Layer]) -> list[Layer]:
    return [layer for layer in order if layer.role != "norm"]


def concatenations(before: Sequence[Layer], width: int) -> dict[str, Sources]:
    """Return the values of `jk` that make this width of the outputs of graph layers that have just run."""
    layers = without_norms(before)
    graph = [i for i, layer in enumerate(layers) if layer.role == "graph"]
    if len(graph) < 2 or graph[-1] != len(layers) - 1:
        return {}
    start = graph[0] - 1
    widths = {i: layers[i].n_out for i in graph} | {start: layers[graph[0]].n_in}
    ways = {"cat": tuple(graph), "cat-input": (start, *graph), "cat-ends": (start, graph[-1])}
    fitting = {name: sources for name, sources in ways.items() if sum(widths[i] for i in sources) == width}
    return {} if fitting.keys() == {"cat-ends"} else fitting  # alone, it could as well be many another model


def concatenating_layer(order: Sequence[Layer]) -> int | None:
    """Return the place, among the layers that are not norms, of the one that is wider than the one before it."""
    pairs = enumerate(pairwise(without_norms(order)), 1)
    return next((place for place, (before, layer) in pairs if before.n_out != layer.n_in), None)


def jumps(order: Sequence[Layer]) -> tuple[int, dict[str, Sources]]:
    """Return the place of the layer that may be given several outputs, and each way to join them, the usual first."""
    layers = without_norms(order)
    if (place := concatenating_layer(order)) is not None:
        return place, concatenations(layers[:place], layers[place].n_in)
    graph = tuple(i for i, layer in enumerate(layers) if layer.role == "graph")
    are_alike = len({layers[i].n_out for i in graph}) == 1 and not any(layers[i].stands_alone for i in graph)
    if len(graph) > 1 and are_alike and layers[-1].role == "linear":
        return graph[-1] + 1, {"none": (), "max": graph, "sum": graph}
    return 0, {}


def branches(order: Sequence[Layer], jk: str) -> tuple[Sources, bool]:
    """Return the places of the first graph layers that could all take one input, and whether they would be added up.

    They are, unless their outputs go to the head, which joins them by `jk`.
    """
    layers, (head, joins) = without_norms(order), jumps(order)
    last_joined = head - 1 if joins.get(jk) else None

    def could_be_a_branch(place: int) -> bool:
        layer = layers[place]
        is_plain = layer.role == "graph" and not (layer.stands_alone or layer.takes_initial)
        return is_plain and (layer.n_in == layer.n_out or place == last_joined)

    places = range(len(layers) if last_joined is None else head)
    runs = (tuple(run) for are_branches, run in groupby(places, could_be_a_branch) if are_branches)
    found = next((run for run in runs if len(run) > 1 and jk != "cat-ends"), ())
    return found, bool(found) and last_joined not in found


def wirings(order: Sequence[Layer], jk: str) -> dict[bool | str, Wiring]:
    """Return the values of `parallel_layers` that these layers allow."""
    (places, are_added), found = branches(order, jk), dict[bool | str, Wiring]()
    each, half = tuple((place,) for place in places), len(places) // 2
    if places:
        found |= dict.fromkeys([True, BEFORE], Wiring((each,), are_added))
    partly: dict[str, Fork] = {"first-two": each[:2], "last-two": each[-2:]} if len(places) > 2 else {}
    partly |= {"halves": (places[:half], places[half:])} if half > 1 and len(places) == 2 * half else {}
    found |= {name + end: Wiring((partly[name],)) for name in partly for end in ("", f"-{BEFORE}") if are_added}
    if jk == "none" and (pairs := _with_linears(without_norms(order))):
        found[WITH_LINEAR] = Wiring(pairs)
    return found


def _with_linears(layers: Sequence[Layer]) -> tuple[Fork, ...]:
    """Pair each hidden graph layer of equal widths with a square Linear that is next to it."""
    forks: list[Fork] = []
    for place in range(1, len(layers) - 2):
        pair, is_taken = layers[place : place + 2], bool(forks) and (place,) in forks[-1]
        are_square = all(
            layer.n_in == layer.n_out and not (layer.stands_alone or layer.takes_initial) for layer in pair
        )
        if are_square and not is_taken and pair[0].role != pair[1].role:
            forks.append(((place,), (place + 1,)))
    return tuple(forks)
