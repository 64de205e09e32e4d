"""Tell pairs whose two classes mean no link and link from edges of other classes."""

from dataclasses import replace

from bridge.core import InputError
from bridge.core.task import LINK_CLASSES
from bridge.core.text import is_integer
from bridge.io import aliases
from bridge.io.labels import denied_first, known_pair, names_in, places_of
from bridge.io.predictions.classes import Classified, classify
from bridge.io.predictions.reader import Outputs

_OPPOSITES = {"fake": "real", "absent": "present", "decoy": "true", "sampled": "observed"}


def classify_pairs(outputs: Outputs) -> tuple[Classified, bool]:
    """Say also whether they are links. Two classes are, unless nothing says which of them is the true pair."""
    labels = outputs.labels
    is_text = labels is not None and labels.dtype.kind == "T"
    if labels is not None and is_text and not outputs.class_names:
        words = names_in(labels)
        class_names = _denial(words) if places_of(words, LINK_CLASSES) is None else LINK_CLASSES
        outputs = replace(outputs, class_names=class_names)
    found = classify(outputs)
    listed = found.class_names
    if found.scores.n_classes == 2:
        if listed in ((), ("0", "1"), ("-1", "1")) or known_pair(listed) == listed:
            return replace(found, class_names=LINK_CLASSES), True
        is_numbered = not is_text and not all(map(is_integer, listed))
        if is_numbered or outputs.class_names or (outputs.values.shape[1] == 1 and found.scores.ranks):
            return found, True
    if outputs.groups is not None:
        raise InputError(
            "Ranking groups are for links, which have two classes.",
            "List those, with the true pairs last, or ignore the groups.",
            options=["--class-names", "--groups none"],
        )
    return found, False


def _denial(words: tuple[str, ...]) -> tuple[str, ...]:
    """Return two words with the one that means no link first, or else nothing.

    >>> _denial(("real", "fake")), _denial(("friend", "rival"))
    (('fake', 'real'), ())
    """
    orders = (words, words[::-1]) if len(words) == 2 else ()
    opposed = (order for order in orders if _OPPOSITES.get(aliases.key(order[0])) == aliases.key(order[1]))
    return denied_first(words) or next(opposed, ())
