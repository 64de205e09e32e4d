"""Small pieces of sentences."""

import re
from collections.abc import Iterable


def some(items: Iterable[object], limit: int = 6) -> str:
    """List a few items for a message.

    >>> some(range(9), limit=3)
    '0, 1, 2 and 6 more'
    """
    words = [str(item)[:80] for item in items]
    shown = ", ".join(words[:limit])
    return shown if len(words) <= limit else f"{shown} and {len(words) - limit:,} more"


def counted(n: int, noun: str, plural: str = "") -> str:
    """Put a number before a noun.

    >>> counted(1, "row"), counted(1200, "class", "classes")
    ('1 row', '1,200 classes')
    """
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def is_integer(word: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,18}", word))
