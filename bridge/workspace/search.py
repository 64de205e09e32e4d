"""Find saved runs by words, such as gcn cora, or by fields, such as seed=1 tag=paper."""

import shlex
from collections.abc import Iterable, Sequence

from bridge.evaluation.fields import FIELD_WORDS, NUMBER_FIELDS, field_text
from bridge.workspace.runs import SavedRun

_KEYS = {word: word for word in ("id", "name", *FIELD_WORDS.values())} | FIELD_WORDS | {"tag": "tags"}
_NUMBERS = [FIELD_WORDS[field] for field in NUMBER_FIELDS]


def matching(runs: Iterable[SavedRun], search: str | Sequence[str]) -> list[SavedRun]:
    """Keep the runs that meet every term, in any case. A word may be part of a text, but a field is equal."""
    terms = [term.casefold() for term in (_terms(search) if isinstance(search, str) else search)]
    return [run for run in runs if all(_meets(run, term) for term in terms)]


def _terms(search: str) -> list[str]:
    try:
        return shlex.split(search.replace("\\", "\\\\"))
    except ValueError:  # a lone quote is part of a word
        return search.split()


def _meets(run: SavedRun, term: str) -> bool:
    key, is_field, wanted = term.partition("=")
    record = run.record
    if is_field and key in _KEYS:
        value = record[_KEYS[key]]
        return any(
            field_text(item).casefold() == wanted for item in (value if isinstance(value, tuple) and value else [value])
        )
    texts = (field_text(value) for word, value in record.items() if word not in ("id", *_NUMBERS))
    return term == run.id or any(term in text.casefold() for text in texts)
