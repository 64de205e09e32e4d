"""Save a run, or open a saved one, and say which it is."""

import os

from bridge.cli.terminal import tell
from bridge.core import MissingError, Predictions, Run
from bridge.workspace.runs import ids_named, load_run, resolve_run, save_run

_USUAL_SERVER = "http://localhost:8501"


def link_to(run_id: str) -> str:
    server = os.environ.get("BRIDGE_URL") or _USUAL_SERVER
    return f"{server.rstrip('/')}/runs?run={run_id}"


def how_to_open(run_id: str) -> str:
    return f"Open it at {link_to(run_id)} while the dashboard is running, or with: bridge-eval serve --run {run_id}"


def save(run: Predictions, name: str, checkpoint: bytes | None = None) -> str:
    """Return the new run's id. An earlier run of this name is kept."""
    run_id = save_run(run, name, checkpoint)
    tell(f"Saved as run {run_id}.")
    tell(how_to_open(run_id))
    if older := [other for other in ids_named(name) if other != run_id]:
        tell(f"The name {name!r} now means this run. The one before it is kept, as {older[0]}.")
    return run_id


def saved_id(name_or_id: str) -> str:
    run_id, note = resolve_run(name_or_id)
    if note:
        tell(note)
    return run_id


def saved_run(reference: str) -> Run:
    """Open the saved run that is named where a file could stand too."""
    try:
        return load_run(saved_id(reference))
    except MissingError as error:
        raise error.reworded(f"There is no file {reference!r}. {error.diagnostic.message}") from error
