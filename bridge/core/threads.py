"""Spread NumPy work over the cores. Its sorts, searches and arithmetic release the interpreter's lock."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
MIN_CELLS = 2**17  # below this, starting threads costs more than it saves
MAX_THREADS = 16


def in_threads(function: Callable[[T], R], parts: Iterable[T], n_cells: int) -> list[R]:
    """Return the result for each part, in order. `n_cells` is the size of the whole job."""
    parts = list(parts)
    if n_cells < MIN_CELLS or len(parts) < 2:
        return [*map(function, parts)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        return [*pool.map(function, parts)]


def let_idle_threads_sleep() -> None:
    """Make torch's idle threads sleep. Call this before torch is imported, and only in a process of our own.

    By default they spin, and with one core busy elsewhere a small training then takes over twenty times as long.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
