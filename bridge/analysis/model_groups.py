"""Which runs are one model, and which of them count in its mean over splits."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from bridge.analysis.bins import unused_name
from bridge.analysis.series import check_distinct, headline_metric, plan_without
from bridge.core import InputError, Origin, Predictions, some
from bridge.io.run_names import model_in_name, split_in_name
from bridge.metrics.by_split import metric_value

Runs = Mapping[str, Predictions]
Groups = dict[str, list[str]]  # the names of each model's runs


@dataclass(frozen=True)
class Selection:
    counted: Groups = field(default_factory=dict)  # every model here has the same splits
    unsettled: Groups = field(default_factory=dict)  # a model has no mean while one of its runs is unsettled
    left_out: Groups = field(default_factory=lambda: defaultdict(list))  # the other runs, by the reason


def select_runs(runs: Runs, split: str) -> Selection:
    """Choose the runs whose means can be ranked: finished, settled, and on the splits that every model has."""
    selection = Selection()
    if stopped := [name for name, run in runs.items() if was_stopped_by_hand(run.origin)]:
        selection.left_out["their training was stopped by hand"] = stopped
    groups = by_model({name: run for name, run in runs.items() if name not in stopped})
    for model, names in groups.items():
        settled_splits = {runs[name].origin.split_index for name in names if not runs[name].is_unsettled}
        for name in [name for name in names if runs[name].is_unsettled]:
            if runs[name].origin.split_index in settled_splits and not runs[name].is_split_in_doubt:
                selection.left_out["a settled run of the same model and split takes their place"].append(name)
                names.remove(name)
        if any(runs[name].is_unsettled for name in names):
            selection.unsettled[model] = names
        elif len(names) > 1:
            selection.counted[model] = names
        else:
            selection.left_out["each is the only run of its model"] += names
    if not selection.counted and not selection.unsettled:
        raise _too_few(groups, stopped)
    if len(selection.counted) > 1:
        _keep_shared_splits(selection, runs, split)
    return selection


def was_stopped_by_hand(origin: Origin) -> bool:
    """A saved run of version 1 says so only in a note."""
    in_notes = any(note.startswith("stopped by hand") for note in origin.notes)
    return in_notes or bool((origin.model or {}).get("stopped_by_hand"))


def _too_few(groups: Groups, stopped: list[str]) -> InputError:
    uncounted = f" A run that was stopped by hand does not count ({some(stopped)})." if stopped else ""
    if len(groups) < 2:
        return InputError("A mean over splits needs at least two runs.", f"Give one for each split.{uncounted}")
    return InputError(
        f"These runs are of {len(groups)} different models ({some(groups)}), and a mean needs two splits of one.",
        "Add more splits. Files are one model only if they are named alike, such as gcn_split0 and "
        f"gcn_split1.{uncounted}",
    )


def _keep_shared_splits(selection: Selection, runs: Runs, split: str) -> None:
    """Some splits are easier than others, so a mean over one set of them says nothing against a mean over another."""
    counted = selection.counted
    metric = headline_metric([runs[name] for names in counted.values() for name in names])
    splits_of = {}
    for model, names in counted.items():
        members = [runs[name] for name in names]
        indices = [run.origin.split_index for run in members]
        if None in indices:
            return  # the summary refuses it
        check_distinct(members, indices, "are on the same split", "Give one run for each split.")
        defined = {run.origin.split_index for run in members if not math.isnan(metric_value(run, split, metric))}
        splits_of[model] = defined if len(defined) > 1 else set(indices)
    fullest_first = sorted(counted, key=lambda model: (-len(splits_of[model]), model))
    shared = splits_of[fullest_first[0]]
    for model in fullest_first[1:]:
        if len(shared & splits_of[model]) > 1:
            shared = shared & splits_of[model]
        else:
            selection.left_out["their model shares fewer than two splits with the others"] += counted.pop(model)
    shortest = some(model for model in fullest_first if model in counted and splits_of[model] == shared)
    why = "not every model has a result on their split" + (f" ({shortest} has the fewest)" if shortest else "")
    for model, names in counted.items():
        counted[model] = [name for name in names if runs[name].origin.split_index in shared]
        if others := [name for name in names if name not in counted[model]]:
            selection.left_out[why] += others


def by_model(runs: Runs) -> Groups:
    """Group the runs' names by model, so that no mean mixes two. Each group is named by what its names share.

    A model that was trained here is known by its plan. Files do not say how they were trained, so they are one model
    only if their names agree too, as gcn_split0 and gcn_split1 do. Names also part two runs of a plan on one split.
    """
    stems = _stems(runs)
    alike: Groups = defaultdict(list)
    for name, run in runs.items():
        alike[json.dumps([_layers(run), _plan(run) or stems[name]], sort_keys=True)].append(name)
    groups: Groups = {}
    for names in alike.values():
        parts: Groups = defaultdict(list)
        repeats = len({runs[name].origin.split_index for name in names}) < len(names)
        for name in names:
            parts[stems[name] if repeats else ""].append(name)
        for part in parts.values():
            title = stems[part[0]]
            if title in groups:
                own, theirs = _plan(runs[part[0]]), _plan(runs[groups[title][0]])
                changes = some((f"{key} {value}" for key, value in own.items() if theirs.get(key) != value), 3)
                title += f" ({changes or 'other layers'})"
            groups[unused_name(title, [*groups])] = part
    return groups


def _layers(run: Predictions) -> list[list[object]]:
    """Only what the weights show. An inferred activation may differ from one split's checkpoint to the next."""
    layers = (run.origin.model or {}).get("layers", ())
    return [[layer.get(key) for key in ("name", "type", "in", "out")] for layer in layers]


def _plan(run: Predictions) -> dict[str, object]:
    return plan_without(run.origin, "split_index", "seed")


def _stems(runs: Runs) -> dict[str, str]:
    """Name each run's model. The 2 of gcn2 is its split only if it is counted on split 2, and no gcn2 on another."""
    stems = {name: model_in_name(run.origin.name) for name, run in runs.items()}
    splits_of = defaultdict(set)
    for name, run in runs.items():
        splits_of[stems[name]].add(run.origin.split_index)
    for name, run in runs.items():
        if split_in_name(run.origin.name) is None and len(splits_of[stems[name]]) == 1:
            stems[name] = re.sub(rf"[ _/-]?(?<!\d)(?<!\d\.)0*{run.origin.split_index}$", "", stems[name])
    return {name: stem or "Model" for name, stem in stems.items()}
