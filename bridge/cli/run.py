"""bridge-eval run"""

from argparse import Namespace
from pathlib import Path

from bridge.capture.messages import Script
from bridge.capture.recorded import record
from bridge.cli.destinations import check_saving
from bridge.cli.flags.fields import given_fields
from bridge.cli.saving import how_to_open
from bridge.cli.terminal import tell
from bridge.core import InputError
from bridge.evaluation.fields import with_fields
from bridge.evaluation.provenance import with_files
from bridge.evaluation.script_fields import command_name, described_recording
from bridge.evaluation.script_runs import recorded_run
from bridge.io.source import Source
from bridge.metrics.by_split import metric_value
from bridge.metrics.table import METRICS
from bridge.workspace.runs import save_run


def run(options: Namespace) -> int:
    """Standard output and the exit status are the script's own."""
    script, fields = Script(Path(options.script).expanduser(), tuple(options.script_arguments)), given_fields(options)
    name = command_name(script) if options.save is None else options.save
    check_saving(name)
    content = script.path.read_bytes() if script.path.is_file() else b""  # it may be edited while it trains
    status, recordings = record(script)
    if not recordings:
        tell(f"bridge-eval: Nothing was saved, since {script.name} was not seen to score a model on val or test.")
    for number, recording in enumerate(recordings):
        try:
            found = recorded_run(recording, script, f"{name}, run {number}" if len(recordings) > 1 else name)
            found = described_recording(found, script, recordings, number, options.save)
            if status:
                found = found.with_notes(f"the script ended with status {status}")
            try:
                found = with_fields(found, **fields)
            except InputError as error:  # no reason to lose a training
                tell(f"bridge-eval: {error.diagnostic.message} It is saved without the fields that were given.")
            found = with_files(found, [Source(script.name, content)])
            run_id = save_run(found, found.origin.name, recording.checkpoint)
        except InputError as error:
            tell(f"bridge-eval: {error}")
            continue
        metric, split = found.headline_metric, found.main_split
        when = "" if found.origin.epoch is None else f" at epoch {found.origin.epoch}"
        result = f"{METRICS[metric].title} on {split}{when}: {metric_value(found, split, metric):.4f}."
        tell(f"bridge-eval: Saved as run {run_id}. {result} {how_to_open(run_id)}")
    return status
