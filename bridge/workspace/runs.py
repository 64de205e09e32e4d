"""Save, list, open, rename, delete and restore the runs under BRIDGE_HOME. Each is a folder whose name is its id.

A deleted run moves to runs/.deleted/TIME-ID, and stays there for DAYS_TO_RESTORE.
"""

import contextlib
import json
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bridge.analysis.series import training_key
from bridge.core import AmbiguousError, Diagnostic, InputError, MissingError, Origin, Predictions, Run, some
from bridge.core.task import TASKS
from bridge.io.home import bridge_home
from bridge.workspace.manifest import MANIFEST, RunSummary, read_manifest, reporting_damage, write_manifest
from bridge.workspace.storage import CHECKPOINT, erase, locked, read_run, reporting_failure, write_run

DAYS_TO_RESTORE = 30
_TIME = "%Y%m%dT%H%M%S.%f"  # in UTC


class SavedRun(RunSummary):
    id: str
    saved_at: datetime  # in UTC
    origin: Origin
    training_key: str

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def unusual_task(self) -> str:
        """The task's title, unless it goes without saying."""
        return "" if self.task_title == TASKS["classification"].title else self.task_title


@dataclass(frozen=True)
class Deleted:
    id: str
    name: str
    deleted_at: datetime  # in UTC
    folder: Path


@dataclass(frozen=True)
class Listing:
    runs: list[SavedRun]  # the newest first
    damaged: dict[str, Diagnostic]  # by id


def save_run(run: Predictions, name: str, checkpoint: bytes | None = None) -> str:
    """Save a new run, even if another has this name, and return its id. `checkpoint` is the model trained for it."""
    run_id = secrets.token_hex(6)
    write_run(run.with_origin(name=_checked_name(name)), bridge_home() / "runs" / run_id, checkpoint)
    return run_id


def kept_checkpoint(run_id: str) -> Path | None:
    """The checkpoint that visitors may download, which is never one that somebody brought."""
    path = _folder(run_id) / CHECKPOINT
    return path if path.is_file() and read_manifest(path.parent).trained_here else None


def list_runs() -> Listing:
    runs, damaged = [], {}
    for run_id, folder in _folders().items():
        try:
            runs.append(_saved_run(folder))
        except InputError as error:
            if folder.exists():  # otherwise someone has just deleted it
                damaged[run_id] = error.diagnostic
    return Listing(sorted(runs, key=lambda run: run.saved_at, reverse=True), damaged)


def run_ids() -> set[str]:
    return set(_folders())


def load_run(run_id: str) -> Run:
    return read_run(_folder(run_id))


def find_run(id_or_name: str) -> str:
    """Return the id of the run that has this id, or else of the only one that has this name."""
    if id_or_name in _folders():
        return id_or_name
    runs = list_runs().runs
    ids = [run.id for run in runs if run.name == id_or_name]
    if len(ids) > 1:
        raise AmbiguousError(f"{len(ids)} saved runs are named {id_or_name!r}.", f"Give one of their ids: {some(ids)}.")
    if not ids:
        known = f"The saved runs are {some(run.name for run in runs)}." if runs else "Save one first."
        raise MissingError(f"No saved run has the name or id {id_or_name[:80]!r}.", known)
    return ids[0]


def rename_run(run_id: str, name: str) -> None:
    """The run keeps its version, so that an older bridge-eval on the same folder still opens it."""
    folder = _folder(run_id)
    with reporting_failure("renamed"), locked(folder):
        read_manifest(folder)  # refuses one that is damaged or newer
        record = json.loads((folder / MANIFEST).read_bytes())
        record["origin"]["name"] = _checked_name(name)
        write_manifest(record, folder)


def delete_run(run_id: str) -> None:
    """Take a run off the list, whether or not it can be read. `restore_run` undoes this."""
    folder = _folder(run_id)
    with reporting_failure("deleted"), locked(folder):
        _trash().mkdir(exist_ok=True)
        folder.rename(_trash() / f"{datetime.now(UTC).strftime(_TIME)}-{run_id}")


def deleted_runs() -> list[Deleted]:
    """List the runs that can be restored, the latest deleted first."""
    runs = []
    for folder in sorted(_trash().glob("[!.]*"), reverse=True):
        time, _, run_id = folder.name.partition("-")
        with contextlib.suppress(ValueError):  # something else that was put there
            deleted_at = datetime.strptime(time, _TIME).replace(tzinfo=UTC)
            runs.append(Deleted(run_id, _name_in(folder, run_id), deleted_at, folder))
    return runs


def restore_run(run_id: str) -> None:
    """Bring a deleted run back whole, under its id, so that links to it work again."""
    folder = _deleted(run_id).folder
    with reporting_failure("restored"):
        folder.rename(bridge_home() / "runs" / run_id)


def erase_run(run_id: str) -> None:
    """Remove a deleted run from the disk, for good."""
    erase(_deleted(run_id).folder)


def erase_expired_runs() -> None:
    for run in deleted_runs():
        if datetime.now(UTC) - run.deleted_at > timedelta(days=DAYS_TO_RESTORE):
            with contextlib.suppress(InputError):  # it stays listed, and is tried again
                erase(run.folder)


def _trash() -> Path:
    return bridge_home() / "runs" / ".deleted"


def _deleted(run_id: str) -> Deleted:
    for run in deleted_runs():
        if run.id == run_id:
            return run
    raise MissingError(f"There is no deleted run {run_id[:80]!r}.", "Someone may have just restored or erased it.")


def _name_in(folder: Path, run_id: str) -> str:
    try:
        return read_manifest(folder).origin.name
    except InputError:
        return f"Damaged run {run_id}"


def _folders() -> dict[str, Path]:
    return {path.name: path for path in sorted((bridge_home() / "runs").glob("[!.]*")) if path.is_dir()}


def _folder(run_id: str) -> Path:
    """An id comes from a URL, so it is looked up among the folders and never joined to a path."""
    if folder := _folders().get(run_id):
        return folder
    raise MissingError(f"There is no saved run {run_id[:80]!r}.", "It may have been deleted: choose another.")


def _checked_name(name: str) -> str:
    if not name.strip():
        raise InputError("The name is empty.", "Give the run a name.")
    return name


def _saved_run(folder: Path) -> SavedRun:
    manifest = read_manifest(folder)
    with reporting_damage(folder):
        origin, key = manifest.origin, training_key(manifest.origin)
    return SavedRun(
        **dict(manifest.summary), id=folder.name, saved_at=manifest.saved_at, origin=origin, training_key=key
    )
