"""Write a run to a folder, whole or not at all, and read it back. Nothing is pickled.

manifest.json   see manifest.py
arrays.npz      scores, labels, ids, train_nodes, embeddings, groups and node_ids, and split_N, column_N and
                reading_N (an unsettled run's scores under each reading) in the manifest's order
edges.npy       if the run has a graph; see graphs.py
checkpoint.pt   if its model was trained here. The manifest does not list it, since the run opens without it.
"""

import contextlib
import hashlib
import io
import json
import shutil
import time
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bridge.core import Candidate, InputError, Predictions, Scores
from bridge.io.home import write_atomically
from bridge.workspace.graphs import write_shared
from bridge.workspace.manifest import (
    MANIFEST,
    Manifest,
    describe,
    kept_candidates,
    origin_in,
    read_manifest,
    reporting_damage,
    write_manifest,
)

ARRAYS, EDGES, CHECKPOINT = "arrays.npz", "edges.npy", "checkpoint.pt"
_TEXT = "_json"  # ends the name of a text array, kept as the bytes of a JSON list because NumPy would pickle it
_DRAFT = ".run-draft"
_ABANDONED_AFTER_SECONDS = 24 * 3600


def write_run(run: Predictions, folder: Path, checkpoint: bytes | None = None) -> None:
    """Write `run` as `folder`, in place of any run that is there."""
    contents = {ARRAYS: _packed(run)}
    if run.edges is not None:
        np.save(stream := io.BytesIO(), np.ascontiguousarray(run.edges), allow_pickle=False)
        contents[EDGES] = stream.getvalue()
    files = {name: {"bytes": len(one), "sha256": hashlib.sha256(one).hexdigest()} for name, one in contents.items()}
    manifest, draft = describe(run, files), _draft_beside(folder)
    try:
        draft.mkdir(parents=True)
        _drop_abandoned_drafts(folder.parent)
        for name, content in contents.items():
            (write_shared if name == EDGES else write_atomically)(draft / name, content)
        if checkpoint is not None:
            write_atomically(draft / CHECKPOINT, checkpoint)
        write_manifest(manifest, draft)
        _move_into_place(draft, folder)
    except OSError as error:
        raise InputError(
            f"The run could not be saved ({error.strerror}).",
            "Free some space, or set BRIDGE_HOME to a writable folder.",
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def read_run(folder: Path) -> Predictions:
    """Read a run, or raise InputError if it is absent, damaged or of a newer version."""
    manifest = read_manifest(folder)
    with reporting_damage(folder):
        with _load(folder, ARRAYS, manifest) as archive:
            arrays = {name.removesuffix(_TEXT): _decoded(name, archive[name]) for name in archive.files}
        scores = Scores(arrays["scores"], manifest["scores"]["kind"], manifest["scores"]["n_classes"])
        candidates = tuple(
            Candidate(**candidate, scores=replace(scores, values=arrays[f"reading_{i}"]))
            for i, candidate in enumerate(manifest.get("readings", ()))  # version 1 has none
        )
        return Predictions(
            scores=scores,
            labels=arrays["labels"],
            splits={name: arrays[f"split_{i}"] for i, name in enumerate(manifest["splits"])},
            ids=arrays["ids"],
            class_names=tuple(manifest["class_names"]),
            origin=origin_in(manifest),
            train_nodes=arrays["train_nodes"],
            edges=_load(folder, EDGES, manifest) if EDGES in manifest["files"] else None,
            embeddings=arrays.get("embeddings"),
            columns={name: arrays[f"column_{i}"] for i, name in enumerate(manifest["columns"])},
            level=manifest["level"],
            target_kind=manifest["task"],
            groups=arrays.get("groups"),
            node_ids=arrays.get("node_ids"),
            candidates=candidates,
        )


def remove_run(folder: Path) -> None:
    """Take a folder out of sight in one step, so that a kill leaves no half-deleted run."""
    with contextlib.suppress(FileNotFoundError):
        hidden = folder.rename(_draft_beside(folder))
        if hidden.is_symlink():
            hidden.unlink()
        shutil.rmtree(hidden, ignore_errors=True)


def _packed(run: Predictions) -> bytes:
    arrays = {"scores": run.scores.values, "labels": run.labels, "ids": run.ids, "train_nodes": run.train_nodes}
    optional = {"embeddings": run.embeddings, "groups": run.groups, "node_ids": run.node_ids}
    arrays |= {name: array for name, array in optional.items() if array is not None}
    arrays |= {f"split_{i}": rows for i, rows in enumerate(run.splits.values())}
    arrays |= {f"column_{i}": values for i, values in enumerate(run.columns.values())}
    arrays |= {f"reading_{i}": candidate.scores.values for i, candidate in enumerate(kept_candidates(run))}
    plain: dict[str, Any] = {}
    for name, array in arrays.items():
        if array.dtype.kind in "TO":
            texts = array.astype(np.dtypes.StringDType()).tolist()
            plain[name + _TEXT] = np.frombuffer(json.dumps(texts).encode(), dtype=np.uint8)
        else:
            plain[name] = array
    np.savez(stream := io.BytesIO(), **plain)
    return stream.getvalue()


def _decoded(name: str, array: np.ndarray) -> np.ndarray:
    return np.array(json.loads(array.tobytes()), dtype=np.dtypes.StringDType()) if name.endswith(_TEXT) else array


def _load(folder: Path, name: str, manifest: Manifest) -> Any:
    content = (folder / name).read_bytes()
    if hashlib.sha256(content).hexdigest() != manifest["files"][name]["sha256"]:
        raise ValueError(f"{name} has changed since it was saved")
    return np.load(io.BytesIO(content), allow_pickle=False)


def _draft_beside(folder: Path) -> Path:
    return folder.with_name(f".{uuid.uuid4().hex}{_DRAFT}")


def _move_into_place(draft: Path, folder: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        if {file.name for file in folder.iterdir()} - {MANIFEST, ARRAYS, EDGES, ".DS_Store"}:
            raise InputError(f"{folder.name} holds files that are no part of a run.", "Choose another folder.")
    for attempts_left in reversed(range(20)):
        try:
            draft.rename(folder)
            return
        except OSError:  # an older run is there, or another writer's has just arrived
            if not attempts_left:
                raise
            remove_run(folder)


def _drop_abandoned_drafts(parent: Path) -> None:
    for draft in parent.glob(f".*{_DRAFT}"):
        with contextlib.suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(draft)
