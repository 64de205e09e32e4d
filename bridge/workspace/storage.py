"""Write a run to a folder, whole or not at all, and read it back. Nothing is pickled.

manifest.json   see manifest.py
arrays.npz      scores, the fields of a run that are whole arrays, and split_N, unlabelled_SPLIT, column_N and
                candidate_N (a checkpoint's scores under each plausible reading) in the manifest's order
checkpoint.pt   the model's spec and weights, if the run has them
curves.json     of a recorded training. They would make the manifest slow to list.
dataset.npz     if the graph is the user's own: see stored_dataset.py. It is a hard link, as edges.npy is.
other_epoch/    of a recorded training: a second run, of its last epoch or its best
edges.npy       if the run has a graph. It is a hard link to one copy of that graph, so that a folder is whole when it
                is copied elsewhere, and the file system counts who still needs a graph.
"""

import contextlib
import hashlib
import io
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from bridge.analysis.pairing import data_key, split_key
from bridge.analysis.sketches import row_sketch
from bridge.analysis.table.abstract import Abstract
from bridge.core import Candidate, Dataset, InputError, Predictions, Predictor, Run, Scores, UnavailableError
from bridge.core.errors import cure_of
from bridge.core.history import Curves
from bridge.core.predictor import ModelDescription, ModelOutput
from bridge.core.splits import BY_INTEREST
from bridge.evaluation.unsettled import ranges
from bridge.io.home import bridge_home, write_atomically
from bridge.io.source import Source
from bridge.metrics.by_split import metric_value, metrics_by_split
from bridge.workspace.manifest import CURVES, MANIFEST, Manifest, read_manifest, reporting_damage, write_manifest
from bridge.workspace.mapped_arrays import aligned_npz, read_npy, read_npz
from bridge.workspace.stored_dataset import DATASET, dataset_to_keep, unpacked_dataset, weights_to_keep

ARRAYS, EDGES, CHECKPOINT = "arrays.npz", "edges.npy", "checkpoint.pt"
OTHER_EPOCH = "other_epoch"
_FILES_OF_A_RUN = {MANIFEST, ARRAYS, EDGES, CHECKPOINT, CURVES, DATASET, OTHER_EPOCH, ".DS_Store"}
_WHOLE_ARRAYS = ("labels", "ids", "train_nodes", "embeddings", "groups", "node_ids", "times", "edge_times")  # of a run
_OF_BOTH_EPOCHS = ("name", "model_name", "dataset", "split_index", "seed", "tags", "proposed", "as_scored")
_TEXT = "_json"  # ends the name of a text array, kept as the bytes of a JSON list because NumPy would pickle it
_UNLABELLED = "unlabelled_"
_DRAFT = ".run-draft"
_ABANDONED_AFTER_SECONDS = 24 * 3600


@dataclass(frozen=True, eq=False)
class StoredPredictor:
    """A checkpoint of our own, whose model is built on first use. Until then, torch is not imported."""

    content: bytes | Path

    def predict(self, dataset: Dataset, device: str = "auto") -> ModelOutput:
        return self._loaded.predict(dataset, device)

    @property
    def description(self) -> ModelDescription:
        return self._loaded.description

    def checkpoint(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content
        with reporting_damage(self.content.parent):
            return self.content.read_bytes()

    @cached_property
    def _loaded(self) -> Predictor:
        from bridge.evaluation.reloading import load_predictor

        return load_predictor(Source(CHECKPOINT, self.content))


def checkpoint_of(run: Predictions) -> bytes | None:
    return run.predictor.checkpoint() if isinstance(run, Run) and run.predictor else None


def write_run(
    run: Predictions, folder: Path, checkpoint: bytes | None = None, *, sweep: dict[str, Any] | None = None
) -> None:
    """Write `run` as `folder`, in place of any run that is there. `checkpoint` is the model that was trained here."""
    draft = _draft_beside(folder)
    hint = "Set BRIDGE_HOME to a writable folder."
    with reporting_failure("saved", hint), contextlib.ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, draft, ignore_errors=True)
        _write_files(run, draft, checkpoint, sweep)
        _drop_abandoned_drafts(folder.parent)
        with locked(folder):
            if {file.name for file in folder.glob("*")} - _FILES_OF_A_RUN:
                raise InputError(f"{folder.name} holds files that are no part of a run.", "Choose another folder.")
            _remove(folder)
            draft.rename(folder)


def _write_files(run: Predictions, folder: Path, checkpoint: bytes | None, sweep: dict[str, Any] | None) -> None:
    dataset = dataset_to_keep(run)
    contents = {ARRAYS: _packed(run, None if dataset else weights_to_keep(run))}
    if run.edges is not None:
        np.save(stream := io.BytesIO(), np.ascontiguousarray(run.edges), allow_pickle=False)
        contents[EDGES] = stream.getvalue()
    if dataset:
        contents[DATASET] = dataset
    curves, other_epoch = (run.curves, run.other_epoch) if isinstance(run, Run) else (None, None)
    if curves:
        contents[CURVES] = json.dumps(asdict(curves), default=lambda numpy_value: numpy_value.tolist()).encode()
    record = _description(run, contents) | {"trained_here": checkpoint is not None, "sweep": sweep}
    record |= {"has_other_epoch": other_epoch is not None}
    if checkpoint := checkpoint or checkpoint_of(run):
        contents[CHECKPOINT] = checkpoint
    folder.mkdir(parents=True)
    for name, content in contents.items():
        is_shared = name in (EDGES, DATASET) and folder.is_relative_to(bridge_home())
        (_write_linked if is_shared else write_atomically)(folder / name, content)
    if other_epoch:
        _write_files(other_epoch, folder / OTHER_EPOCH, None, None)
    write_manifest(Manifest.model_validate(record).model_dump(), folder)


def read_run(folder: Path) -> Run:
    """Read a run, or raise InputError if it is absent, damaged or of a newer version."""
    manifest = read_manifest(folder)
    has_spec = (folder / CHECKPOINT).is_file() and not manifest.is_recorded  # a script's model is its own code
    shared = {field: getattr(manifest.origin, field) for field in _OF_BOTH_EPOCHS}
    other_epoch = read_run(folder / OTHER_EPOCH).with_origin(**shared) if manifest.has_other_epoch else None
    with reporting_damage(folder):
        stored = read_npz(_checked(folder, ARRAYS, manifest))
        arrays = {name.removesuffix(_TEXT): _decoded(name, array) for name, array in stored.items()}
        scores = Scores(arrays["scores"], manifest.scores.kind, manifest.scores.n_classes)
        return Run(
            **{name: arrays[name] for name in _WHOLE_ARRAYS if name in arrays},
            scores=scores,
            splits={name: arrays[f"split_{i}"] for i, name in enumerate(manifest.splits)},
            unlabelled={split: arrays[_UNLABELLED + split] for split in BY_INTEREST if _UNLABELLED + split in arrays},
            class_names=manifest.class_names,
            origin=manifest.origin,
            edges=read_npy(_checked(folder, EDGES, manifest)) if EDGES in manifest.files else None,
            columns={name: arrays[f"column_{i}"] for i, name in enumerate(manifest.columns)},
            types=manifest.types,
            level=manifest.level,
            target_kind=manifest.task,
            candidates=tuple(
                Candidate(**dict(candidate), scores=replace(scores, values=arrays[f"candidate_{i}"]))
                for i, candidate in enumerate(manifest.candidates)
            ),
            predictor=StoredPredictor(folder / CHECKPOINT) if has_spec else None,
            stored_dataset=cache(partial(_dataset, folder, manifest)) if DATASET in manifest.files else None,
            edge_weights=arrays.get("edge_weights"),
            curves=_curves(_checked(folder, CURVES, manifest)) if manifest.is_recorded else None,
            other_epoch=other_epoch,
        )


def _curves(path: Path) -> Curves:
    return Curves(**json.loads(path.read_bytes()))


def _dataset(folder: Path, manifest: Manifest) -> Dataset:
    with reporting_damage(folder), np.load(_checked(folder, DATASET, manifest), allow_pickle=False) as archive:
        return unpacked_dataset(archive)


def _remove(folder: Path) -> None:
    """Take a folder out of sight in one step, so that a kill leaves no half-deleted run."""
    with contextlib.suppress(FileNotFoundError):
        hidden = folder.rename(_draft_beside(folder))
        if hidden.is_symlink():
            hidden.unlink()
        shutil.rmtree(hidden, ignore_errors=True)


def locked(folder: Path) -> FileLock:
    """Keep other threads and processes from changing the runs beside this one. They may belong to other users."""
    return FileLock(folder.with_name(".lock"), mode=0o666)


@contextlib.contextmanager
def reporting_failure(done: str, hint: str = "Check who may write to it.") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"The run could not be {done} ({error.strerror}).", cure_of(error, hint)) from error


def erase(folder: Path) -> None:
    """Remove a run for good, and every stored graph that no run needs any more."""
    with reporting_failure("erased"):
        _remove(folder)
    for stored in (bridge_home() / "graphs").glob("*.npy"):
        with contextlib.suppress(OSError):
            if stored.stat().st_nlink == 1:
                stored.unlink()


def _description(run: Predictions, contents: dict[str, bytes]) -> dict[str, Any]:
    by_split = metrics_by_split(run)
    return {
        "level": run.task.level,
        "task": run.task.kind,
        "saved_at": datetime.now(UTC),
        "origin": asdict(run.origin),
        "scores": {"kind": run.scores.kind, "n_classes": run.n_classes},
        "class_names": run.class_names,
        "splits": list(run.splits),
        "columns": list(run.columns),
        "types": run.types,
        "candidates": [vars(candidate) for candidate in _kept_candidates(run)],
        "files": {name: {"bytes": len(content), "sha256": _sha256(content)} for name, content in contents.items()},
        "summary": {
            "data_key": data_key(run),
            "split_keys": {split: split_key(run, split) for split in run.splits},
            "row_sketch": row_sketch(run),
            "abstract": Abstract.of(run),
            "task_title": run.task.title,
            "headline_metric": run.headline_metric,
            "figures": {
                split: {"n": metrics.n} | {metric: metric_value(run, split, metric) for metric in metrics.task.metrics}
                for split, metrics in by_split.items()
            },
            "ranges": {split: ranges(run, split, metrics.task.metrics) for split, metrics in by_split.items()},
        },
    }


def _kept_candidates(run: Predictions) -> tuple[Candidate, ...]:
    """Those of a settled run agree for now, but may not at another threshold or in another metric."""
    return run.candidates if run.is_unsettled or len(run.candidates) > 1 else ()


def _packed(run: Predictions, edge_weights: np.ndarray | None) -> bytes:
    arrays = {name: array for name in _WHOLE_ARRAYS if (array := getattr(run, name)) is not None}
    arrays["scores"] = run.scores.values
    arrays |= {} if edge_weights is None else {"edge_weights": edge_weights}
    arrays |= {f"split_{i}": rows for i, rows in enumerate(run.splits.values())}
    arrays |= {_UNLABELLED + split: rows for split, rows in run.unlabelled.items()}
    arrays |= {f"column_{i}": values for i, values in enumerate(run.columns.values())}
    arrays |= {f"candidate_{i}": candidate.scores.values for i, candidate in enumerate(_kept_candidates(run))}
    for name in [name for name, array in arrays.items() if array.dtype.kind in "TO"]:
        texts = arrays.pop(name).astype(np.dtypes.StringDType()).tolist()
        arrays[name + _TEXT] = np.frombuffer(json.dumps(texts).encode(), dtype=np.uint8)
    return aligned_npz(arrays)


def _decoded(name: str, array: np.ndarray) -> Any:
    return np.array(json.loads(array.tobytes()), dtype=np.dtypes.StringDType()) if name.endswith(_TEXT) else array


def _checked(folder: Path, name: str, manifest: Manifest) -> Path:
    with (folder / name).open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != manifest.files[name].sha256:
            raise ValueError(f"{name} has changed since it was saved")
    return folder / name


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write_linked(path: Path, content: bytes) -> None:
    """Share the space with every run that holds the same. Where links are impossible, keep a copy."""
    stored = bridge_home() / "graphs" / f"{_sha256(content)}.npy"
    with contextlib.suppress(OSError):
        if stored.read_bytes() == content:
            os.link(stored, path)
            return
        stored.unlink()  # damaged
    write_atomically(path, content)
    with contextlib.suppress(OSError):
        stored.parent.mkdir(parents=True, exist_ok=True)
        os.link(path, stored)


def _draft_beside(folder: Path) -> Path:
    return folder.with_name(f".{uuid.uuid4().hex}{_DRAFT}")


def _drop_abandoned_drafts(parent: Path) -> None:
    for draft in parent.glob(f".*{_DRAFT}"):
        with contextlib.suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(draft)
