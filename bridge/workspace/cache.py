"""Demos and baselines, kept on disk so that the first screen needs neither torch nor scikit-learn.

Only catalogue datasets are cached, never anything uploaded. All of it can be deleted, and is then made again.
"""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bridge.core import Dataset, InputError, Predictions, Split
from bridge.datasets.catalogue import CATALOGUE, Entry
from bridge.datasets.splits import choose_split
from bridge.io.disk_cache import cache_folder, make_room, mark_used
from bridge.io.formats import read_arrays
from bridge.io.home import write_atomically
from bridge.io.predictions.writer import export_bytes
from bridge.io.source import Source
from bridge.workspace.demo_model import DEMO, shipped_baseline
from bridge.workspace.storage import read_run, write_run
from bridge.workspace.stored_dataset import packed_dataset, unpacked_dataset

VERSION = 1  # raise this when a demo or the baseline changes
_SLOW_DEMOS = ("demo-digits", "demo-breast-cancer")  # their data comes with scikit-learn


def catalogue_dataset(entry: Entry) -> Dataset:
    if entry.name not in _SLOW_DEMOS:
        return entry.load()
    path = _folder() / f"{entry.name}.npz"
    mark_used(path)
    with contextlib.suppress(InputError, KeyError, TypeError):  # absent, damaged, or of another version
        return unpacked_dataset(read_arrays(Source.at(path)))
    dataset = entry.load()
    if content := packed_dataset(dataset):
        _store(path, content)
    return dataset


def stored_baseline(dataset: Dataset, split: Split) -> bytes | None:
    if path := _baseline_path(dataset, split):
        mark_used(path)
        with contextlib.suppress(OSError):
            return path.read_bytes()
        return shipped_baseline(dataset, split)
    return None


def store_baseline(dataset: Dataset, split: Split, checkpoint: bytes) -> None:
    if path := _baseline_path(dataset, split):
        _store(path, checkpoint)


def baseline_run(
    dataset: Dataset, split: Split, checkpoint: Source, evaluate: Callable[[], Predictions]
) -> Predictions:
    if _baseline_path(dataset, split) is None:
        return evaluate()
    folder = _folder() / f"run-{checkpoint.digest[:16]}"
    mark_used(folder)
    with contextlib.suppress(InputError):  # one that is absent or damaged is made again
        return replace(read_run(folder), dataset=dataset)
    run = evaluate()
    with contextlib.suppress(InputError):
        write_run(run, folder)
    make_room(folder)
    return run


def _baseline_path(dataset: Dataset, split: Split) -> Path | None:
    if split.source != "published":
        return None
    return _folder() / f"{dataset.name}-{dataset.digest[:16]}-{split.digest[:16]}.pt"


def _store(path: Path, content: bytes) -> None:
    with contextlib.suppress(OSError):  # a home that cannot be written only costs time
        write_atomically(path, content)
    make_room(path)


def _folder() -> Path:
    return cache_folder() / f"v{VERSION}"


def example_predictions() -> bytes:
    """Export the first demo's baseline, as a file to try the Score page with."""
    from bridge.evaluation.inference import evaluate_checkpoint
    from bridge.training.baseline import train_baseline

    dataset = catalogue_dataset(CATALOGUE[DEMO])
    split = choose_split(dataset)
    run = evaluate_checkpoint(
        Source("demo.pt", stored_baseline(dataset, split) or train_baseline(dataset, split)), dataset
    )
    return export_bytes(run.scores.values, run.labels, dict(split.parts), run.edges, run.class_names)
