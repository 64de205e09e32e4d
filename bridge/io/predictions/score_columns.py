"""Find the columns that hold a model's outputs, and put them in class order."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bridge.core import AmbiguousError, some
from bridge.core.text import is_integer
from bridge.core.validation import as_column
from bridge.io import aliases
from bridge.io.aliases import SCORE_PREFIXES
from bridge.io.columns import Table, is_discrete
from bridge.io.labels import classes_called, known_pair, loosely

_BEFORE = r"(?:(?:y|pred|predicted|predict|class|model|raw|node|all|final|positive|pos)[\W_]?)?"
_SIGN = r"-\d|[<>\u2264\u2265+~!$#]"  # belongs to the class, as in prob_-1 and prob_<=50K
_SEPARATOR = rf"(?:(?=[<>\u2264\u2265])|[\W_](?:(?!{_SIGN})[\W_])*|(?=\d)|(?-i:(?=[A-Z][a-z])))"
_SUFFIX = rf"(?:{_SEPARATOR}(?:(?:class|label|y)[\s_=:.-]*(?=\d|{_SIGN}))?(?P<suffix>.+?)[)\]]?)?"
_PATTERNS = {
    kind: re.compile(f"(?P<prefix>{_BEFORE}(?:{words})){_SUFFIX}", re.I) for kind, words in SCORE_PREFIXES.items()
}
_SPELLED = {
    kind: re.compile(rf"(?P<prefix>{_BEFORE}(?:{words}))[\W_](?:(?:class|label)[\W_])?(?P<suffix>.+)", re.I)
    for kind, words in SCORE_PREFIXES.items()
}
_PERCENT = re.compile(r"[\W_]*(in\s)?(%|percent|pct)[)\]]?$", re.I)
_ALL_SUMMARIES = aliases.SUMMARIES | aliases.OF_THE_WINNER


@dataclass(frozen=True)
class ColumnGroup:
    """Columns that share a prefix, in class order, with what follows it in each name."""

    columns: tuple[str, ...]
    suffixes: tuple[str, ...] = ()
    called: str = "scores"
    guessed: bool = False  # the name is not a usual one for scores
    hard: str | None = None  # the file's predicted classes, which stand beside these columns or are the only one

    @property
    def is_nameless(self) -> bool:
        return all(re.fullmatch(r"(column |arr_)?\d+|array", name) for name in self.columns)

    @property
    def may_be_summary(self) -> bool:
        """Whether this is one column whose name does not say that it is the score of a class."""
        suffix = loosely("".join(self.suffixes))
        return (
            len(self.columns) == 1 and not self.is_nameless and (self.guessed or suffix in aliases.SUMMARIES - {"true"})
        )

    @property
    def is_called_a_summary(self) -> bool:
        """As prob_max and entropy are. A confidence may be in either class, or in class 1."""
        words = aliases.words_in(self.columns[0]) | {loosely("".join(self.suffixes))}
        return bool(words & _ALL_SUMMARIES - aliases.OF_ANY_SCORE)

    @property
    def is_called_a_probability(self) -> bool:
        """As "Churn probability" is, whatever the classes are called, and "Max probability" is not."""
        *others, last = aliases.key(_PERCENT.sub("", self.columns[0])).split("_")
        return last in ("probability", "prob") and not {*others} & _ALL_SUMMARIES

    def only_output(self, but: str, hint: str = "If it is the output, choose it.") -> AmbiguousError:
        message = f"{self.columns[0]!r} is the only column that could be the model's output, but {but}."
        return AmbiguousError(message, hint, options=["--scores"])


def named_group(table: Table, label_words: Sequence[str]) -> ColumnGroup | None:
    """Choose among the arrays that have no other role and a usual name for scores, or the name of a class."""
    numeric = [name for name, values in table.items() if values.dtype.kind in "biuf"]
    words = {loosely(word) for word in label_words}
    tiers = [found for called in _PATTERNS if (found := _groups_called(table, numeric, called, words))]
    if tiers and _max_width(tiers[0], table) <= 1:
        # A lone logit_max beside prob_0 and prob_1 is a summary of the scores, and so is any one beside three.
        least = 2 if all(any(group.suffixes) for group in tiers[0]) else 3
        wider = [tier for tier in tiers if tier[0].called != "scores" and _max_width(tier, table) >= least]
        tiers = wider or tiers
    named_as_classes = {name: name for name in numeric if loosely(name) in words and not is_integer(name)}
    if len(named_as_classes) == len(words) > 1 and not (tiers and _max_width(tiers[0], table) > 1):
        return _ordered(named_as_classes | _unseen_class(table, numeric, named_as_classes), "scores", words, table)
    return widest(tiers[0], table) if tiers else None


def _unseen_class(table: Table, numeric: list[str], found: Collection[str]) -> dict[str, str]:
    """Beside columns that are named as the labels are, find those of classes that no row has: they make the sum 1."""
    shape = table[next(iter(found))].shape
    if any(table[name].shape != shape for name in found) or _sum_to_one(table, found):
        return {}
    floats = [name for name in numeric if table[name].shape == shape and table[name].dtype.kind == "f"]
    fractions = [name for name in floats if name not in found and not (abs(table[name] - 0.5) > 0.5).any()]
    choices = [fractions, *([name] for name in fractions)]
    return next(({name: name for name in more} for more in choices if _sum_to_one(table, [*found, *more])), {})


def _sum_to_one(table: Table, columns: Collection[str]) -> bool:
    if not columns or len({table[name].shape for name in columns}) > 1:
        return False
    sums = np.array([table[name][:1000] for name in columns], dtype=np.float64).sum(axis=0)
    return bool(np.isfinite(sums).any() and not (abs(sums - 1) > 0.02).any())


def _groups_called(table: Table, numeric: list[str], called: str, words: set[str]) -> list[ColumnGroup]:
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in numeric:
        if match := _match(called, name, words) or _match(called, name.rpartition(".")[2], words):
            whole = as_column(table[name]).ndim > 1 or not match["suffix"]
            groups[name if whole else match["prefix"].lower() + "_*"][name] = "" if whole else match["suffix"]
    return [_ordered(group, called, words, table) for group in groups.values()]


def _match(called: str, name: str, label_words: Collection[str] = ()) -> re.Match[str] | None:
    """Match a name without its unit. A class may also come first, as in "Fraud probability (%)"."""
    if label_words and (spelled := _SPELLED[called].fullmatch(name)) and loosely(spelled["suffix"]) in label_words:
        return spelled  # whatever signs and brackets the class has
    name = _PERCENT.sub("", name.strip())
    turned = re.fullmatch(r"(.+?)[\W_]+([a-z]+)", name, re.I)
    is_turned = turned and classes_called(turned[1], label_words)
    return _PATTERNS[called].fullmatch(f"{turned[2]}_{turned[1]}" if turned and is_turned else name)


def guessed_groups(table: Table) -> list[ColumnGroup]:
    """List what could be scores under an unusual name: numbered columns, and arrays of fractions."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name, values in table.items():
        stem = aliases.key(name).rstrip("0123456789")
        number = aliases.key(name)[len(stem) :] if as_column(values).ndim == 1 else ""
        usable = values.dtype.kind in "iuf" and values.ndim <= 2 and not aliases.NOT_SCORES.search(stem.strip("_"))
        if usable and (number or not is_discrete(values)):
            groups[stem if number else name][name] = number
    return [replace(_ordered(group, "scores", set(), {}), guessed=True) for group in groups.values()]


def score_name(name: str) -> tuple[str, str]:
    """Return what kind of scores a name speaks of, if any, and what follows that word.

    >>> score_name("P(cat)"), score_name("age")
    (('probabilities', 'cat'), ('', ''))
    """
    matches = ((called, _match(called, name)) for called in _PATTERNS)
    return next(((called, match["suffix"] or "") for called, match in matches if match), ("", ""))


def chosen_group(columns: Sequence[str], label_words: Sequence[str] = ()) -> ColumnGroup:
    """Describe the columns that the user chose. Numbers in their names give the order, and otherwise the user does."""
    if all(name.startswith(("column ", "arr_")) for name in columns):
        return ColumnGroup(tuple(columns))
    for called in _PATTERNS:
        matches = {name: _match(called, name, {*map(loosely, label_words)}) for name in columns}
        if all(matches.values()):
            suffixes = {name: match["suffix"] or "" for name, match in matches.items() if match}
            if all(map(is_integer, suffixes.values())):
                return _ordered(suffixes, called, set(), {})
            return ColumnGroup(tuple(columns), tuple(suffixes.values()), called)
    if all(map(is_integer, columns)):
        return ColumnGroup(tuple(sorted(columns, key=int)))
    return ColumnGroup(tuple(columns), tuple(columns) if len(columns) > 1 else ())


def _ordered(suffixes: dict[str, str], called: str, label_words: set[str], table: Table) -> ColumnGroup:
    """Put columns in class order, the numbered ones first, leaving out a companion such as prob_max."""
    classes = _without_companions(suffixes, label_words, table)
    numbered = {name: int(suffix) for name, suffix in classes.items() if is_integer(suffix)}
    if len(numbered) > 1:
        in_order = {name: str(numbered[name]) for name in sorted(numbered, key=numbered.__getitem__)}
        classes = in_order | {name: suffix for name, suffix in classes.items() if name not in numbered}
    elif len(pair := known_pair(list(classes.values()))) == len(classes) == 2:
        classes = dict(sorted(classes.items(), key=lambda item: item[1] == pair[1]))
    return ColumnGroup(tuple(classes), tuple(classes.values()), called)


def _without_companions(suffixes: dict[str, str], label_words: set[str], table: Table) -> dict[str, str]:
    """A column is a class unless its name or its values show it to be a summary of the others."""
    sure = [name for name, suffix in suffixes.items() if is_integer(suffix) or loosely(suffix) in label_words]
    if len(sure) == len(suffixes) or len(suffixes) == 1 or _sum_to_one(table, suffixes):
        return suffixes
    others = [name for name, suffix in suffixes.items() if name not in sure and loosely(suffix) not in _ALL_SUMMARIES]
    if len(sure) > 1:
        are_complete = _sum_to_one(table, sure) and not _sum_to_one(table, sure + others)
        others = [name for name in others if not (are_complete or _repeats_one_of(table, name, sure + others))]
    return {name: suffix for name, suffix in suffixes.items() if name in sure or name in others} or suffixes


def _repeats_one_of(table: Table, name: str, columns: list[str]) -> bool:
    """As the score of the predicted class does, under any name."""
    if any(table[other].shape != table[name].shape for other in columns):
        return True
    repeats = [table[other][:1000] == table[name][:1000] for other in columns if other != name]
    return bool(np.any(repeats, axis=0).all() and np.ptp(table[name][:1000].astype(np.float64)))


def _max_width(groups: list[ColumnGroup], table: Table) -> int:
    return max(sum(math.prod(table[name].shape[1:]) for name in group.columns) for group in groups)


def widest(groups: list[ColumnGroup], table: Table) -> ColumnGroup:
    """Prefer a score for each class to a single one, such as a confidence; among equals, ask."""
    wide = [group for group in groups if _max_width([group], table) > 1] or groups
    if len(wide) > 1:
        raise AmbiguousError(
            f"Each of {some(repr(group.columns[0]) for group in wide)} could be the scores, or the first of them.",
            "Choose them.",
            options=["--scores"],
        )
    return wide[0]
