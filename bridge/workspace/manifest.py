"""The JSON file that describes a saved run. Every released version must go on opening."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from bridge.analysis.pairing import data_key, split_key, task_title
from bridge.core import Candidate, Diagnostic, InputError, Level, Option, Origin, Predictions, Question, TargetKind
from bridge.core.errors import newer_version
from bridge.core.predictions import TRUST_MEANINGS
from bridge.evaluation.results import warning_record
from bridge.evaluation.unsettled import ranges
from bridge.io.home import write_atomically
from bridge.metrics.by_split import metric_value, metrics_by_split

MANIFEST = "manifest.json"
VERSION = 2

Manifest = dict[str, Any]


def describe(run: Predictions, files: Mapping[str, Mapping[str, Any]]) -> Manifest:
    """`files` gives the size and the checksum of each file beside the manifest."""
    figures = {
        split: {"n": metrics.n} | {metric: _or_null(metric_value(run, split, metric)) for metric in metrics.main}
        for split, metrics in metrics_by_split(run).items()
    }
    return {
        "version": VERSION,
        "level": run.task.level,
        "task": run.task.kind,
        "saved_at": datetime.now(UTC).isoformat(),
        "origin": {name: value for name, value in asdict(run.origin).items() if name != "warnings"}
        | {"doubts": [warning_record(warning) for warning in run.origin.warnings]},
        "scores": {"kind": run.scores.kind, "n_classes": run.n_classes},
        "class_names": run.class_names,
        "splits": list(run.splits),
        "columns": list(run.columns),
        "readings": [
            {"settings": candidate.settings, "description": candidate.description, "model": candidate.model}
            for candidate in kept_candidates(run)
        ],
        "files": files,
        "summary": {
            "data_key": data_key(run),
            "split_keys": {split: split_key(run, split) for split in run.splits},
            "task_title": task_title(run),
            "headline_metric": run.headline_metric,
            "figures": figures,
            "ranges": {split: ranges(run, split, metrics.main) for split, metrics in metrics_by_split(run).items()},
        },
    }


def kept_candidates(run: Predictions) -> tuple[Candidate, ...]:
    """The readings of a settled run agree, so its own scores stand for them."""
    return run.candidates if run.is_unsettled else ()


def write_manifest(manifest: Manifest, folder: Path) -> None:
    text = json.dumps(manifest, indent=1, default=lambda numpy_value: numpy_value.tolist())
    write_atomically(folder / MANIFEST, f"{text}\n".encode())


def read_manifest(folder: Path) -> Manifest:
    """Read a manifest that this version understands, and check that the files it lists are there."""
    with reporting_damage(folder):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["version"] > VERSION or not _is_known_task(manifest):
            raise newer_version(f"The run {folder.name}")
        sizes = {file.name: file.stat().st_size for file in folder.iterdir() if file.name in manifest["files"]}
        for name, file in manifest["files"].items():
            if sizes.get(name) != file["bytes"]:
                raise ValueError(f"{name} is {'not of its saved size' if name in sizes else 'missing'}")
        return manifest


def origin_in(manifest: Manifest) -> Origin:
    fields: Any = dict(manifest["origin"])
    warnings = tuple(Diagnostic(warning["kind"], warning["message"]) for warning in fields.pop("doubts"))
    questions = tuple(
        Question(**question | {"options": tuple(Option(**option) for option in question["options"])})
        for question in fields.get("questions", ())  # version 1 has none
    )
    origin = Origin(**fields | {"notes": tuple(fields["notes"]), "warnings": warnings, "questions": questions})
    if not isinstance(origin.name, str) or origin.trust not in TRUST_MEANINGS:
        raise ValueError(f"{MANIFEST} gives no valid name and trust")
    return origin


@contextmanager
def reporting_damage(folder: Path) -> Iterator[None]:
    """Turn whatever a missing, cut or edited file causes into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        if isinstance(error, OSError):
            cause = f"{Path(error.filename or 'a file').name} cannot be read ({error.strerror})"
        else:
            cause = str(error) if type(error) is ValueError else f"{MANIFEST} is not as it was written"
        raise InputError(f"The run {folder.name} is damaged: {cause}.", "Restore it, or delete it.") from error


def _is_known_task(manifest: Manifest) -> bool:
    return manifest["level"] in get_args(Level) and manifest["task"] in get_args(TargetKind)


def _or_null(value: float) -> float | None:
    return value if math.isfinite(value) else None
