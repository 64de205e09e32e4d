"""bridge-eval run"""

from argparse import Namespace
from pathlib import Path

from bridge.capture.messages import Script
from bridge.capture.recorded import record
from bridge.cli.destinations import check_saving
from bridge.cli.terminal import tell
from bridge.core import InputError
from bridge.evaluation.script_runs import recorded_run
from bridge.metrics.by_split import metric_value
from bridge.metrics.table import METRICS
from bridge.workspace.runs import save_run


def run(options: Namespace) -> int:
    """Standard output and the exit status are the script's own."""
    script = Script(Path(options.script).expanduser(), tuple(options.script_arguments))
    name = " ".join([script.name, *script.arguments]) if options.save is None else options.save
    check_saving(name)
    status, recordings = record(script)
    if not recordings:
        tell(f"bridge-eval: Nothing was saved, since {script.name} was not seen to score a model on val or test.")
    for number, recording in enumerate(recordings):
        try:
            found = recorded_run(recording, script, f"{name}, run {number}" if len(recordings) > 1 else name)
            if status:
                found = found.with_origin(notes=(*found.origin.notes, f"the script ended with status {status}"))
            run_id = save_run(found, found.origin.name, recording.checkpoint)
        except InputError as error:
            tell(f"bridge-eval: {error}")
            continue
        metric, split = found.headline_metric, found.main_split
        when = "" if found.origin.epoch is None else f" at epoch {found.origin.epoch}"
        result = f"{METRICS[metric].title} on {split}{when}: {metric_value(found, split, metric):.4f}."
        tell(f"bridge-eval: Saved as run {run_id}. {result} Open it with: bridge-eval serve --run {run_id}")
    return status
