"""Save, list, open, edit, delete and restore the runs under BRIDGE_HOME. Each is a folder whose name is its id.

A deleted run moves to runs/.deleted/TIME-ID, and stays there for DAYS_TO_RESTORE.
"""

import contextlib
import gc
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from bridge.analysis.series import training_key
from bridge.core import Diagnostic, InputError, MismatchError, MissingError, Origin, Predictions, Run, some
from bridge.core.splits import main_split
from bridge.core.task import TASKS
from bridge.evaluation.fields import FIELD_WORDS, edited, field_text, named
from bridge.io.home import bridge_home
from bridge.workspace.manifest import RunSummary, name_in, read_manifest, reporting_damage, rewrite_labels
from bridge.workspace.storage import CHECKPOINT, erase, locked, read_run, reporting_failure, write_run

DAYS_TO_RESTORE = 30
_RUNS_CACHED = 20_000
_TIME = "%Y%m%dT%H%M%S.%f"  # in UTC


class SavedRun(RunSummary):
    id: str
    saved_at: datetime  # in UTC
    origin: Origin
    is_recorded: bool  # from a script's training, whose curves know the epoch

    @property
    def training_key(self) -> str:
        return training_key(self.origin)

    @property
    def record(self) -> dict[str, Any]:
        return {"id": self.id, "name": self.name} | {
            word: getattr(self.origin, field) for field, word in FIELD_WORDS.items()
        }

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def main_split(self) -> str:
        return main_split(self.figures)

    def edited(self, changes: Mapping[str, Any]) -> Origin:
        """Return what `edit_run` would store, or refuse as it would."""
        fields = {field: value for field, value in changes.items() if field != "name"}
        origin = edited(self.origin, fields, is_recorded=self.is_recorded)
        return replace(origin, name=_checked_name(changes.get("name", origin.name)))

    @property
    def unusual_task(self) -> str:
        """The task's title, unless it goes without saying."""
        return "" if self.task_title == TASKS["classification"].title else self.task_title


@dataclass(frozen=True)
class Deleted:
    id: str
    deleted_at: datetime  # in UTC
    folder: Path

    @cached_property
    def name(self) -> str:
        return found[0] if (found := name_in(self.folder)) else f"Damaged run {self.id}"


@dataclass(frozen=True)
class Listing:
    runs: list[SavedRun]  # the newest first
    damaged: dict[str, Diagnostic]  # by id


def save_run(run: Predictions, name: str, checkpoint: bytes | None = None) -> str:
    """Save a new run, even if another has this name, and return its id. `checkpoint` is the model trained for it."""
    run_id = secrets.token_hex(6)
    write_run(replace(run, origin=named(run.origin, _checked_name(name))), bridge_home() / "runs" / run_id, checkpoint)
    return run_id


def kept_checkpoint(run_id: str) -> Path | None:
    """The checkpoint that visitors may download, which is never one that somebody brought."""
    path = _folder(run_id) / CHECKPOINT
    return path if path.is_file() and read_manifest(path.parent).trained_here else None


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Thousands of manifests make many objects and no cycle, so looking for garbage would take time and find none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collecting()
def list_runs() -> Listing:
    runs, damaged = [], {}
    for run_id, folder in _folders().items():
        try:
            runs.append(_saved_run(folder))
        except InputError as error:
            if folder.exists():  # otherwise someone has just deleted it
                damaged[run_id] = error.diagnostic
    return Listing(sorted(runs, key=lambda run: (run.saved_at, run.id), reverse=True), dict(sorted(damaged.items())))


def run_ids() -> set[str]:
    return set(_folders())


def load_run(run_id: str) -> Run:
    return read_run(_folder(run_id))


def saved_run(run_id: str) -> SavedRun:
    """Read what the list says of one run, without reading any other."""
    return _saved_run(_folder(run_id))


def find_run(id_or_name: str) -> str:
    return resolve_run(id_or_name)[0]


def resolve_run(id_or_name: str) -> tuple[str, str]:
    """Return the id of the run that has this id, or else of the newest of this name, and a note if there are older."""
    if is_saved(id_or_name):
        return id_or_name, ""
    if not (ids := ids_named(id_or_name)):
        raise _no_such_run(id_or_name)
    _saved_run(_folder(ids[0]))  # an older run never stands in for one that is damaged
    if len(ids) == 1:
        return ids[0], ""
    taken = f"{len(ids)} saved runs are named {id_or_name!r}, and the newest was taken, {ids[0]}."
    return ids[0], f"{taken} For an older one, give its id: {some(ids[1:])}."


def ids_named(name: str) -> list[str]:
    """List the runs of this name, the newest first, whether or not they can be read."""
    listing = list_runs()
    times = {run.id: run.saved_at for run in listing.runs if run.name == name}
    for run_id in listing.damaged:
        if (found := name_in(bridge_home() / "runs" / run_id)) and found[0] == name:
            times[run_id] = found[1]
    return sorted(times, key=times.__getitem__, reverse=True)


def _no_such_run(name: str) -> InputError:
    listing, message = list_runs(), f"No saved run has the name or id {name[:80]!r}."
    if deleted := [run.id for run in deleted_runs() if name in (run.id, run.name)]:
        hint = f"Restore it on the Runs page, or with: bridge-eval runs restore {deleted[0]}"
        return MissingError(f"The run {name[:80]!r} has been deleted.", hint)
    if nameless := [run_id for run_id in listing.damaged if not name_in(bridge_home() / "runs" / run_id)]:
        message += f" It may be one that is damaged, and whose name cannot be read: {some(nameless)}."
    names = dict.fromkeys(run.name for run in listing.runs)
    return MissingError(message, f"The saved runs are {some(names)}." if names else "Save one first.")


def edit_run(run_id: str, changes: Mapping[str, Any], seen: Origin | None = None) -> None:
    """Change a run's `name` or its fields. Nothing is changed if one of them is no longer as it was `seen`."""
    with reporting_failure("changed"), locked(_trash()):
        if seen and not is_saved(run_id):
            raise MissingError(
                f"{_unsaved(seen, changes)}: someone has deleted that run.", "Restore it, and try again."
            )
        folder = _folder(run_id)
        now = _read(folder)  # refuses one that is damaged or newer
        origin = now.edited(changes)
        overwritten = [field for field in changes if getattr(origin, field) != getattr(now.origin, field)]
        if seen and (theirs := _changed_since(seen, now.origin, overwritten)):
            raise MismatchError(f"{_unsaved(seen, changes)}: {theirs}.", "To put yours in its place, save it again.")
        rewrite_labels(origin, folder)


def rename_run(run_id: str, name: str, seen: Origin | None = None) -> None:
    edit_run(run_id, {"name": name}, seen)


def delete_run(run_id: str, seen: Origin | None = None) -> None:
    """Take a run off the list, even a damaged one, unless it was edited since it was `seen`. It can be restored."""
    with reporting_failure("deleted"), locked(_trash()):
        if seen and not is_saved(run_id):
            raise MissingError(f"{seen.name} has already been deleted.", "Someone else was first.")
        folder = _folder(run_id)
        if seen and (theirs := _changed_since(seen, read_manifest(folder).origin, ["name", *FIELD_WORDS])):
            raise MismatchError(f"{seen.name} was not deleted: {theirs}.", "Delete it again, if it should still go.")
        _trash().mkdir(exist_ok=True)
        folder.rename(_trash() / f"{datetime.now(UTC).strftime(_TIME)}-{run_id}")


def _unsaved(seen: Origin, changes: Mapping[str, Any]) -> str:
    """Repeat what was typed, so that it is not lost."""
    typed = (f"{FIELD_WORDS.get(field, field)}: {field_text(value) or 'none'}" for field, value in changes.items())
    return f"Your change to {seen.name} ({'; '.join(typed)}) was not saved"


def _changed_since(seen: Origin, now: Origin, fields: list[str]) -> str:
    changes = [
        f"its {FIELD_WORDS.get(field, field)} to {field_text(value) or 'none'}"
        for field in fields
        if (value := getattr(now, field)) != getattr(seen, field)
    ]
    return f"someone has changed {' and '.join(changes)}" if changes else ""


def deleted_runs() -> list[Deleted]:
    """List the runs that can be restored, the latest deleted first."""
    runs = []
    for folder in sorted(_trash().glob("[!.]*"), reverse=True):
        time, _, run_id = folder.name.partition("-")
        with contextlib.suppress(ValueError):  # something else that was put there
            deleted_at = datetime.strptime(time, _TIME).replace(tzinfo=UTC)
            runs.append(Deleted(run_id, deleted_at, folder))
    return runs


def restore_run(run_id: str) -> None:
    """Bring a deleted run back whole, under its id, so that links to it work again."""
    with reporting_failure("restored"), locked(_trash()):
        folder = _deleted(run_id).folder
        if is_saved(run_id):
            raise MismatchError(f"The run {run_id} is here already.", "A sweep has evaluated its file again.")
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
    if run := next((run for run in deleted_runs() if run.id == run_id), None):
        return run
    raise MissingError(f"There is no deleted run {run_id[:80]!r}.", "Someone may have just restored or erased it.")


def _folders() -> dict[str, Path]:
    home = bridge_home() / "runs"
    with contextlib.suppress(OSError), os.scandir(home) as entries:
        return {entry.name: home / entry.name for entry in entries if entry.name[0] != "." and entry.is_dir()}
    return {}


def is_saved(text: str) -> bool:
    """Say whether it is the id of a run. It may come from a URL, so it must be no more than the name of a folder."""
    with contextlib.suppress(OSError):
        return bool(re.fullmatch(r"(?!\.)[^/\\:]+", text)) and (bridge_home() / "runs" / text).is_dir()
    return False


def _folder(run_id: str) -> Path:
    if is_saved(run_id):
        return bridge_home() / "runs" / run_id
    raise MissingError(f"There is no saved run {run_id[:80]!r}.", "It may have been deleted: choose another.")


def _checked_name(name: str | None) -> str:
    if not name or not name.strip():
        raise InputError("The name is empty.", "Give the run a name.")
    return name


def _saved_run(folder: Path) -> SavedRun:
    """Pages list the runs at every click, so a run is read again only once one of its files has changed."""
    with reporting_damage(folder), os.scandir(folder) as files:
        stats = [(file.name, file.stat()) for file in files if file.name[0] != "."]
    return _read_once(folder, tuple((name, stat.st_ino, stat.st_size, stat.st_mtime_ns) for name, stat in stats))


@lru_cache(maxsize=_RUNS_CACHED)
def _read_once(folder: Path, _state_of_files: object) -> SavedRun:
    return _read(folder)


def _read(folder: Path) -> SavedRun:
    manifest = read_manifest(folder)
    return SavedRun.model_construct(
        **vars(manifest.summary),
        id=folder.name,
        saved_at=manifest.saved_at,
        origin=manifest.origin,
        is_recorded=manifest.is_recorded,
    )
