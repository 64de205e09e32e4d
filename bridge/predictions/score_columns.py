"""Find the columns that hold a model's outputs, and put them in class order."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bridge.errors import InputError, some
from bridge.metrics.inputs import as_column, is_whole
from bridge.predictions import names
from bridge.predictions.labels import classes_called, known_pair, loosely

# The first that a file has is used: logits lose the least.
_PREFIXES = {
    "logits": r"logits?",
    "log-probabilities": r"log[\W_]?(?:probabilit(?:y|ies)|probas?|probs?|softmax|p)",
    "probabilities": r"probabilit(?:y|ies)|probas?|probs?|softmax|sigmoid|p",
    "scores": r"scores?|outputs?|out|predictions?|preds?|y[\W_]?hat|class|column|array|arr",
}
_BEFORE = r"(?:(?:y|pred|predicted|predict|class|model|raw|node|all|final|positive|pos)[\W_]?)?"
_SEPARATOR = r"(?:[\W_](?:(?!-\d)[\W_])*|(?=\d)|(?-i:(?=[A-Z][a-z])))"  # leaves prob_-1 its sign
_SUFFIX = rf"(?:{_SEPARATOR}(?:(?:class|label|y)[\W_]*(?=\d))?(?P<suffix>.+?)[)\]]?)?"
_PATTERNS = {kind: re.compile(f"(?P<prefix>{_BEFORE}(?:{words})){_SUFFIX}", re.I) for kind, words in _PREFIXES.items()}
_PERCENT = re.compile(r"[\W_]*(in\s)?(%|percent|pct)[)\]]?$", re.I)
_SUMMARIES = {"max", "min", "mean", "std", "sum", "top", "top1", "true", "correct", "pred", "predicted", "label"}
_SUMMARIES |= {"margin", "entropy", "diff", "value", "degree", "trueclass", "predclass", "predictedclass"}
_OF_THE_WINNER = ("highest", "best", "argmax", "maximum", "winning", "winner", "chosen", "confidence", "class")
_NOT_SCORES = re.compile(r"emb|feat|hidden|unnamed|^[xhzf]$")


@dataclass(frozen=True)
class Family:
    """Columns that share a prefix, in class order, with what follows it in each name."""

    columns: tuple[str, ...]
    suffixes: tuple[str, ...] = ()
    called: str = "scores"
    guessed: bool = False  # the name is not a usual one for scores

    @property
    def is_nameless(self) -> bool:
        return all(re.fullmatch(r"(column |arr_)?\d+|array", name) for name in self.columns)

    @property
    def may_be_summary(self) -> bool:
        """Whether this is one column whose name does not say that it is the score of a class."""
        suffix = loosely("".join(self.suffixes))
        return len(self.columns) == 1 and not self.is_nameless and (self.guessed or suffix in _SUMMARIES - {"true"})

    @property
    def is_called_a_probability(self) -> bool:
        """As "Churn probability" is, whatever the classes are called, and "Max probability" is not."""
        *others, last = names.key(_PERCENT.sub("", self.columns[0])).split("_")
        return last in ("probability", "prob") and not {*others} & _SUMMARIES.union(_OF_THE_WINNER)


def find_family(arrays: Mapping[str, np.ndarray], label_words: Sequence[str]) -> Family | None:
    """Choose among the arrays that have no other role and a usual name for scores, or the name of a class."""
    numeric = [name for name, values in arrays.items() if values.dtype.kind in "biuf"]
    words = {loosely(word) for word in label_words}
    tiers = [found for called in _PATTERNS if (found := _families(arrays, numeric, called, words))]
    if tiers and not any(_is_wide(one, arrays) for one in tiers[0]):
        # A lone logit_max beside prob_0 and prob_1 is a summary of the scores, and so is any one beside three.
        least = 2 if all(any(one.suffixes) for one in tiers[0]) else 3
        wider = [tier for tier in tiers if any(_width(one, arrays) >= least and one.called != "scores" for one in tier)]
        tiers = wider or tiers
    named_as_classes = {name: name for name in numeric if loosely(name) in words and not names.is_integer(name)}
    if len(named_as_classes) == len(words) > 1 and not (tiers and any(_is_wide(one, arrays) for one in tiers[0])):
        return _ordered(named_as_classes, "scores", words)
    return widest(tiers[0], arrays) if tiers else None


def _families(arrays: Mapping[str, np.ndarray], numeric: list[str], called: str, words: set[str]) -> list[Family]:
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in numeric:
        if match := _match(called, name, words) or _match(called, name.rpartition(".")[2], words):
            whole = as_column(arrays[name]).ndim > 1 or not match["suffix"]
            groups[name if whole else match["prefix"].lower() + "_*"][name] = "" if whole else match["suffix"]
    return [_ordered(group, called, words) for group in groups.values()]


def _match(called: str, name: str, label_words: Collection[str] = ()) -> re.Match[str] | None:
    """Match a name without its unit. A class may also come first, as in "Fraud probability (%)"."""
    name = _PERCENT.sub("", name.strip())
    turned = re.fullmatch(r"(.+?)[\W_]+([a-z]+)", name, re.I)
    is_turned = turned and classes_called(turned[1], label_words)
    return _PATTERNS[called].fullmatch(f"{turned[2]}_{turned[1]}" if turned and is_turned else name)


def guess_families(arrays: Mapping[str, np.ndarray]) -> list[Family]:
    """List what could be scores under an unusual name: numbered columns, and arrays of fractions."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name, values in arrays.items():
        stem = names.key(name).rstrip("0123456789")
        number = names.key(name)[len(stem) :] if as_column(values).ndim == 1 else ""
        usable = values.dtype.kind in "iuf" and values.ndim <= 2 and not _NOT_SCORES.search(stem.strip("_"))
        if usable and (number or not is_whole(np.nan_to_num(values))):
            groups[stem if number else name][name] = number
    return [replace(_ordered(group, "scores", set()), guessed=True) for group in groups.values()]


def score_name(name: str) -> tuple[str, str]:
    """Return what kind of scores a name speaks of, if any, and what follows that word.

    >>> score_name("P(cat)"), score_name("age")
    (('probabilities', 'cat'), ('', ''))
    """
    matches = ((called, _match(called, name)) for called in _PATTERNS)
    return next(((called, match["suffix"] or "") for called, match in matches if match), ("", ""))


def family_of(columns: Sequence[str]) -> Family:
    """Describe the columns that the user chose. Numbers in their names give the order, and otherwise the user does."""
    if all(name.startswith(("column ", "arr_")) for name in columns):
        return Family(tuple(columns))
    for called in _PATTERNS:
        matches = {name: _match(called, name) for name in columns}
        if all(matches.values()):
            suffixes = {name: match["suffix"] or "" for name, match in matches.items() if match}
            if all(map(names.is_integer, suffixes.values())):
                return _ordered(suffixes, called, set())
            return Family(tuple(columns), tuple(suffixes.values()), called)
    if all(map(names.is_integer, columns)):
        return Family(tuple(sorted(columns, key=int)))
    return Family(tuple(columns), tuple(columns) if len(columns) > 1 else ())


def _ordered(suffixes: dict[str, str], called: str, label_words: set[str]) -> Family:
    """Put columns in class order, leaving out a companion such as prob_max."""
    numbered = {name: int(suffix) for name, suffix in suffixes.items() if names.is_integer(suffix)}
    if len(numbered) > 1 and not any(loosely(suffixes[name]) in label_words for name in suffixes.keys() - numbered):
        suffixes = {name: str(numbered[name]) for name in sorted(numbered, key=numbered.__getitem__)}
    elif len(pair := known_pair(list(suffixes.values()))) == len(suffixes) == 2:
        suffixes = dict(sorted(suffixes.items(), key=lambda item: item[1] == pair[1]))
    else:
        classes = {name: one for name, one in suffixes.items() if loosely(one) not in _SUMMARIES - label_words}
        suffixes = classes or suffixes
    return Family(tuple(suffixes), tuple(suffixes.values()), called)


def _width(family: Family, arrays: Mapping[str, np.ndarray]) -> int:
    return sum(math.prod(arrays[name].shape[1:]) for name in family.columns)


def _is_wide(family: Family, arrays: Mapping[str, np.ndarray]) -> bool:
    return _width(family, arrays) > 1


def widest(families: list[Family], arrays: Mapping[str, np.ndarray]) -> Family:
    """Prefer a score for each class to a single one, such as a confidence; among equals, ask."""
    wide = [one for one in families if _is_wide(one, arrays)] or families
    if len(wide) > 1:
        raise InputError(
            f"Each of {some(repr(one.columns[0]) for one in wide)} could be the scores, or the first of them. "
            "Choose them (--scores, or Columns on the page)."
        )
    return wide[0]
