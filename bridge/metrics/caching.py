"""Keep what is computed from a run, or from its metrics, for as long as those live."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

K = TypeVar("K")
R = TypeVar("R")


def weak_cache(function: Callable[[K], R]) -> Callable[[K], R]:
    """As functools.cache, which would keep every run alive. A result must not refer to its argument."""
    results: WeakKeyDictionary[K, R] = WeakKeyDictionary()

    @wraps(function)
    def cached(argument: K) -> R:
        if argument not in results:
            results[argument] = function(argument)
        return results[argument]

    return cached
