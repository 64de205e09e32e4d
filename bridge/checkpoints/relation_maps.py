"""Which of a graph's relations each of a model's stands for, be they named in its keys or only numbered.

A map is a value of the setting `relation_map`. It calls the reverse of the relation X rev_X.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, combinations, product
from math import prod
from typing import NamedTuple

import numpy as np

from bridge.checkpoints.layer_types import Odds, name_words
from bridge.core import AmbiguousError, Dataset, InputError, MismatchError, counted, some
from bridge.models.spec import RelationSpec

RelationMap = tuple[str, ...]
MAP_OPTION, SCRIPT_OPTION = "--relation-map", "--script FILE.py"
MAX_GUESSES = 256  # ways to match the relations that are named otherwise than the graph's
MAX_SWAPPED, N_SHUFFLES = 8, 12  # with more relations than that, some shuffles stand for all the unusual orders
LESS_USUAL, UNUSUAL = 0.3, 0.01
_TRIPLES = (r"<(.+?)___(.+)___(.+)>", r"\('(.+)', '(.+)', '(.+)'\)", r"(.+?)__(.+)__(.+)")
_MARKS = r"rev|reversed?|inv|inverse|back"
_MARKED = re.compile(rf"^({_MARKS})_|_({_MARKS})$")
_FILLERS = re.compile(rf"{_MARKS}|has|is|by|of|to|in|on|with|from")


@lru_cache(maxsize=4096)
def loose(name: str) -> str:
    """PyG writes _ for the characters that an attribute cannot have."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


class RelationKey(NamedTuple):
    """A relation as a checkpoint names it. DGL's keys may leave out the types at its ends."""

    name: str
    ends: tuple[str, str] | None = None

    def is_for(self, relation: RelationSpec) -> bool:
        return loose(self.name) == loose(relation.name) and self.ends in (None, relation.ends)


def find_relation(key: str) -> tuple[str, RelationKey, str] | None:
    """Split a key into its layer, the relation that it names, and the rest.

    >>> find_relation("conv1.author__writes__paper.lin_l.bias")
    ('conv1', RelationKey(name='writes', ends=('author', 'paper')), 'lin_l.bias')
    """
    parts = key.split(".")
    for i, part in enumerate(parts):
        triple = next(filter(None, (re.fullmatch(pattern, part) for pattern in _TRIPLES)), None)
        if triple or parts[i - 1 : i] == ["mods"]:
            relation = RelationKey(triple[2], (triple[1], triple[3])) if triple else RelationKey(part)
            return ".".join(parts[:i]), relation, ".".join(parts[i + 1 :])
    return None


def on_graph(key: RelationKey, dataset: Dataset, file_name: str) -> RelationKey:
    """Spell the types as the graph does. If it has only one, that may go by any name."""
    types = {loose(name): name for name in dataset.graph.node_tables}
    if key.ends is None or (len(types) == 1 and key.ends[0] == key.ends[1]):
        return key._replace(ends=key.ends and (dataset.node_type, dataset.node_type))
    if unknown := [end for end in key.ends if loose(end) not in types]:
        raise MismatchError(
            f"{file_name} is for nodes of the type {unknown[0]}, but {dataset.name} has {some(types.values())}.",
            "Choose the dataset that it was trained on, or take the graph from its script.",
            options=[SCRIPT_OPTION],
        )
    return key._replace(ends=(types[loose(key.ends[0])], types[loose(key.ends[1])]))


class RelationMaps:
    """`usual` are the maps that scripts have, the likeliest first."""

    usual: dict[RelationMap, float]

    def __init__(self, dataset: Dataset) -> None:
        assert dataset.flat.types
        self.dataset, edge_types = dataset, dataset.flat.types.edge_types
        self._labels = dict(zip(edge_types, dataset.flat.types.relation_names, strict=True))
        self._meanings: dict[str, list[RelationSpec]] = {}
        for edge_type, label in self._labels.items():  # a name that several edge types share stands for them all
            for name in {label, edge_type[1]}:
                self._meanings.setdefault(name, []).append(RelationSpec(0, edge_type[1], edge_type))
        for name, relations in list(self._meanings.items()):
            reverses = [replace(one, name=f"rev_{one.name}", direction="reverse") for one in relations]
            self._meanings.setdefault(f"rev_{name}", reverses)

    def relations(self, entries: RelationMap) -> list[RelationSpec]:
        raise NotImplementedError

    def odds(self, entries: RelationMap) -> Odds:
        """The maps to try against this one."""
        return dict(self.usual)

    def may_run_backwards(self, relation: RelationSpec) -> bool:
        """Whether the same weights could serve this relation between two types in both directions."""
        raise NotImplementedError

    def guessed(self, entries: RelationMap) -> list[RelationSpec]:
        """The relations that nothing in their names supports."""
        return []

    def _meant(self, label: str) -> list[RelationSpec]:
        if label not in self._meanings:
            hint = f"Choose from {some(self._labels.values(), 20)}, or put rev_ before one."
            raise InputError(f"{self.dataset.name} has no relation {label[:80]!r}.", hint, options=[MAP_OPTION])
        return self._meanings[label]


class NamedRelations(RelationMaps):
    """A map has an entry such as written_by=rev_writes for each key that is not plainly a relation or its reverse."""

    def __init__(
        self, dataset: Dataset, keys: Iterable[RelationKey], file_name: str, given: RelationMap | None
    ) -> None:
        super().__init__(dataset)
        self._directed = {
            prefix + label: self._meanings[prefix + label][0]
            for prefix in ("", "rev_")
            for label in self._labels.values()
        }
        self._plain = {key: self._plainly_meant(key) for key in keys}
        names = [key.name for key in self._plain]
        self._key_labels = {
            key: f"{key.ends[0]} {key.name} {key.ends[1]}" if key.ends and names.count(key.name) > 1 else key.name
            for key in self._plain
        }
        self.usual = dict.fromkeys([given] if given is not None else self._guesses(file_name), 1.0)

    def relations(self, entries: RelationMap) -> list[RelationSpec]:
        given, found = dict(entry.partition("=")[::2] for entry in entries), list[RelationSpec]()
        if unknown := given.keys() - self._key_labels.values():
            hint = f"Write NAME=RELATION, for any of {some(self._key_labels.values(), 20)}."
            raise InputError(f"The model has no relation {min(unknown)[:80]!r}.", hint, options=[MAP_OPTION])
        for key, label in self._key_labels.items():
            meant = self._meant(given[label]) if label in given else self._plain[key]
            if not (meant := [relation for relation in meant if key.ends in (None, relation.ends)]):
                message = f"The map gives the model's {label} no relation between the right types."
                raise MismatchError(message, f"Write {label}=RELATION.", options=[MAP_OPTION])
            # The user's own class wants the name as it was before PyG changed its characters.
            found += [one if key.ends and key.is_for(one) else replace(one, name=key.name) for one in meant]
        return [replace(relation, number=number) for number, relation in enumerate(found)]

    def may_run_backwards(self, relation: RelationSpec) -> bool:
        return RelationKey(relation.name) in self._plain

    def guessed(self, entries: RelationMap) -> list[RelationSpec]:
        relations = self.relations(entries)
        return [one for one in relations if not _stems(one.name) & _stems(one.edge_type[1])]

    def _plainly_meant(self, key: RelationKey) -> list[RelationSpec]:
        fitting = [relation for relation in self._directed.values() if key.ends in (None, relation.ends)]
        for direction, name in (("forward", loose(key.name)), ("reverse", _MARKED.sub("", loose(key.name)))):
            if found := [one for one in fitting if one.direction == direction and loose(one.edge_type[1]) == name]:
                return found
        return []

    def _guesses(self, file_name: str) -> list[RelationMap]:
        taken = [relation for relations in self._plain.values() for relation in relations]
        free = {label: relation for label, relation in self._directed.items() if relation not in taken}
        choices = {self._key_labels[key]: _likest(key, free) for key, meant in self._plain.items() if not meant}
        n_ways = prod(map(len, choices.values()))
        ways = [] if n_ways > MAX_GUESSES else [way for way in product(*choices.values()) if len(set(way)) == len(way)]
        if not ways:
            raise (AmbiguousError if n_ways > MAX_GUESSES else MismatchError)(
                f"The relations {some(choices)} of {file_name} cannot be matched with those of {self.dataset.name}: "
                f"{some(self._labels.values())}.",
                "Take the graph from its script, or say what each stands for, as in written_by=rev_writes.",
                options=[SCRIPT_OPTION, MAP_OPTION],
            )
        return [tuple(f"{key}={label}" for key, label in zip(choices, way, strict=True)) for way in ways]


def _likest(key: RelationKey, free: dict[str, RelationSpec]) -> list[str]:
    """Those between the right types whose names have most in common with the key's, as writes has with written_by."""
    if {"self", "loop", "loops"} & set(name_words(key.name)):
        return []
    fitting = {label: relation for label, relation in free.items() if key.ends in (None, relation.ends)}
    shared = {label: len(_stems(key.name) & _stems(relation.edge_type[1])) for label, relation in fitting.items()}
    return [label for label in shared if shared[label] == max(shared.values())]


def _stems(name: str) -> set[str]:
    words = name_words(name)
    return {word[:4].rstrip("es") for word in words if not _FILLERS.fullmatch(word)} or {*words[-1:]}


class NumberedRelations(RelationMaps):
    """A map lists the graph's relations in the order of the model's numbers. `counts` are how many it may have."""

    def __init__(
        self, dataset: Dataset, counts: Collection[int] | None, library: str, file_name: str, given: RelationMap | None
    ) -> None:
        super().__init__(dataset)
        self._counts, names = counts, list(dict.fromkeys(edge_type[1] for edge_type in self._labels))
        self._are_numbers = all(name.isdecimal() and len(name) < 6 for name in names)
        orders = self._by_number(names) if self._are_numbers else self._by_name(names, library)
        fitting = [order for order in ([given] if given is not None else orders) if not counts or len(order) in counts]
        if not fitting:
            found = f"{self.dataset.name} has {len(names):,}" if given is None else f"the map lists {len(given):,}"
            raise MismatchError(
                f"{file_name} has weights for {counted(min(counts or [0]), 'relation')}, but {found}.",
                "Take the graph from its script, or list the relations in their order, as in writes,cites,rev_writes.",
                options=[SCRIPT_OPTION, MAP_OPTION],
            )
        self.usual = dict.fromkeys(fitting, LESS_USUAL) | {fitting[0]: 1.0}

    def relations(self, entries: RelationMap) -> list[RelationSpec]:
        """A number that no edge of the graph has stands for no edges."""
        unused = {label for label in entries if label.removeprefix("rev_").isdecimal()} - self._meanings.keys()
        meant = ([] if label in unused else self._meant(label) for label in entries)
        return [replace(one, number=number) for number, relations in enumerate(meant) for one in relations]

    def odds(self, entries: RelationMap) -> Odds:
        """Unusual orders are tried too, since one that fits better shows that the script's is not among the usual."""
        if self._are_numbers or self._counts is None:
            return dict(self.usual)
        places = np.arange(len(entries))
        if len(entries) <= MAX_SWAPPED:
            orders = [np.where(places == i, j, np.where(places == j, i, places)) for i, j in combinations(places, 2)]
        else:
            orders = [np.random.default_rng(seed).permutation(places) for seed in range(N_SHUFFLES)]
        return dict.fromkeys([tuple(entries[i] for i in order) for order in orders], UNUSUAL) | self.usual

    def may_run_backwards(self, relation: RelationSpec) -> bool:
        return self._counts is not None

    def _by_number(self, names: list[str]) -> list[RelationMap]:
        n_numbers = 1 + max(map(int, names))
        every = [str(number) for number in range(max([n_numbers, *(self._counts or ())]))]
        orders = [every[:n_numbers], sorted(names, key=int)]
        found = [arranged for order in orders for arranged in self._with_reverses(order)]
        return found if any(len(order) == len(every) for order in found) else [*found, tuple(every)]

    def _by_name(self, names: list[str], library: str) -> list[RelationMap]:
        """PyG numbers relations as they come, DGL sorts them, and a table's are often sorted by name."""
        listed = list(self._labels.values())
        if self._counts is None:
            return list(self._with_reverses(listed))[:3]

        def size(name: str) -> int:
            return sum(self.dataset.graph.edge_tables[one.edge_type].index.shape[1] for one in self._meanings[name])

        orders = [listed, names, sorted(names), sorted(names, key=size, reverse=True)]
        as_they_come = [arranged for order in orders for arranged in self._with_reverses(order)]
        keys = list(self._sort_keys())
        in_order = [tuple(sorted(arranged, key=key)) for key in keys for arranged in self._with_reverses(listed)]
        return in_order + as_they_come if library == "dgl" else as_they_come + in_order

    def _with_reverses(self, order: Sequence[str]) -> Iterator[RelationMap]:
        """ToUndirected and AddReverse add one only between two types. Others add all, after them or after each."""
        bipartite = [name for name in order if any(not one.is_within_type for one in self._meanings.get(name, ()))]
        for reversed_names in ((), bipartite, order):
            yield (*order, *(f"rev_{name}" for name in reversed_names))
        for reversed_names in (bipartite, order):
            yield tuple(chain(*((name, f"rev_{name}") if name in reversed_names else (name,) for name in order)))

    def _sort_keys(self) -> Iterator[Callable[[str], tuple[str, ...]]]:
        """By the source's type first, or by name alone. A reverse may be named rev_X, or so that it follows X."""

        def key(label: str, by_source: bool, follows: bool) -> tuple[str, ...]:
            relation = self._meanings[label][0]
            name = f"{relation.edge_type[1]}_rev" if follows and relation.direction == "reverse" else relation.name
            return (relation.ends[0], name, relation.ends[1]) if by_source else (name,)

        for by_source, follows in product((True, False), (False, True)):
            yield partial(key, by_source=by_source, follows=follows)
