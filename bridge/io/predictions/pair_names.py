"""Headers that name the two ends of a link, beyond source and target."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from bridge.core.ids import alike, coded, positions
from bridge.io import aliases

Arrays = Mapping[str, np.ndarray]
_OF_ONE_KIND = (
    "row/col row/column rows/cols i/j a/b h/t s/t s/d left/right first/second start/end sender/receiver "
    "sender/recipient senders/receivers citing/cited follower/followee follower/followed parent/child "
    "subject/object origin/destination orig/dest caller/callee payer/payee user/friend"
)
_OF_TWO_KINDS = {
    "user uid customer buyer member reviewer": "item iid product movie book song track artist ad article business game",
    "drug compound chemical ligand molecule": "disease protein gene",
    "gene protein mirna lncrna": "disease",
    "author": "paper",
    "query": "doc document candidate",
}
_NODES = "id idx index node vertex user item entity protein gene drug paper author account person name"
_PLACES = [("1", "2"), ("0", "1"), ("a", "b"), ("i", "j"), ("u", "v"), ("x", "y"), ("left", "right"), ("from", "to")]
_PLACES += [("src", "dst"), ("source", "target"), ("head", "tail"), ("first", "second")]
_ID_WORDS = {"id", "ids", "idx", "index", "node", "nid", "name"}


def end_key(name: str) -> str:
    """Spell a header without the word that says that it holds ids.

    >>> end_key("userId"), end_key("src_node_id"), end_key("id_user"), end_key("itemid")
    ('user', 'src', 'user', 'item')
    """
    words = [word for word in aliases.key(name).split("_") if word not in _ID_WORDS]
    return re.sub(r"(?<=\w{3})id$", "", "_".join(words)) or aliases.key(name)


def are_of_two_kinds(columns: tuple[str, ...]) -> bool:
    """Say whether the ends are such as users and items, where user 5 is not item 5."""
    first, second = end_key(columns[0]), end_key(columns[-1])
    return any(
        {first, second} & set(left.split()) and {first, second} & set(right.split())
        for left, right in _OF_TWO_KINDS.items()
    )


def named_ends(columns: Arrays) -> list[tuple[str, str]]:
    """List the pairs among these columns of ids whose headers go together, as row and col or id1 and id2 do."""
    by_key = {end_key(name): name for name in columns}
    usual = [words.split("/") for words in _OF_ONE_KIND.split()]
    found = [(by_key[a], by_key[b]) for a, b in usual if a in by_key and b in by_key] + _twins(columns)
    if found:
        return list(dict.fromkeys(found))
    for left, right in _OF_TWO_KINDS.items():
        found += [(by_key[a], by_key[b]) for a in left.split() for b in right.split() if a in by_key and b in by_key]
    ids = [name for name in columns if aliases.key(name).endswith("_id")]
    found = found or (list(combinations(ids, 2)) if len(ids) == 2 else [])
    # Beside a customer who never repeats, a product is only one more fact about the row.
    return [pair for pair in found if not _is_row_id_and_category(*(columns[name] for name in pair))]


def _twins(columns: Arrays) -> list[tuple[str, str]]:
    """Find two headers that differ only in a place, as protein_a and protein_b. Three such are features."""
    by_stem: dict[str, dict[str, str]] = defaultdict(dict)
    for name in columns:
        words = re.findall(r"[^\W\d_]+|\d+", aliases.key(name))
        for i, word in enumerate(words):
            if word.isdigit() or len(word) == 1 or any(word in places for places in _PLACES):
                by_stem[" ".join(words[:i] + words[i + 1 :])][word] = name
    found = []
    for stem, by_place in by_stem.items():
        for first, second in _PLACES if stem else ():
            if by_place.keys() == {first, second}:
                pair = (by_place[first], by_place[second])
                if {*stem.split()} & {*_NODES.split()} or _share_names(*(columns[name] for name in pair)):
                    found.append(pair)
    return found


def _share_names(first: np.ndarray, second: np.ndarray) -> bool:
    if first.dtype.kind != "T" or second.dtype.kind != "T" or len(distinct := coded(first)[0]) <= 10:
        return False
    return bool((positions(second, distinct) >= 0).mean() > 0.3)


def _is_row_id_and_category(first: np.ndarray, second: np.ndarray) -> bool:
    fewer, more = sorted(len(coded(end)[0]) / len(end) for end in alike([first, second]))
    return more > 0.98 and fewer < 0.5
