"""Bring what a released version stored up to date. Each function takes an old record, and returns a current one."""

import json
from typing import Any

Record = dict[str, Any]
Entries = dict[tuple[str, ...], Any]  # of a torch file, by their paths
TRAINED_FORMAT = "bridge-eval trained model"  # in version 1, such a model had a format of its own


def run_manifest_from_version_1(manifest: Record) -> Record:
    """A warning was one sentence, every negative was a rival, and only a model that was trained here was kept.

    `fields` are those that were edited since. Any others follow from the run's name and its plan.
    """
    origin = manifest["origin"] | {"filters_known_links": False} | manifest.get("fields", {})
    origin["warnings"] = [{"code": old["kind"], "message": old["message"]} for old in origin.pop("doubts")]
    summary = {"task_title": "node classification", "ranges": {}} | manifest["summary"]
    return manifest | {"version": 2, "origin": origin, "summary": summary, "candidates": [], "trained_here": True}


def recipe_from_version_1(settings: Record) -> Record:
    """It was complete, so the settings that came later are at their defaults. Its `row` never shifted the features."""
    later = {"attention_residual": False, "negative_slope": 0.2, "jk": "none", "reverse_edges": False}
    renamed = {"feature_norm": "row-sum"} if settings.get("feature_norm") == "row" else {}
    return later | {"output_activation": False, "parallel_layers": False} | settings | renamed


def checkpoint_from_version_1(entries: Entries) -> Entries:
    """Baselines and trained models had a format each. Neither recorded names or ids: see version_1.py."""
    metadata = _trained_metadata(entries) if entries["format",] == TRAINED_FORMAT else _baseline_metadata(entries)
    metadata["row_order_key"] = entries.get(("row_order", "key"))
    arrays = {path: value for path, value in entries.items() if path not in (("row_order", "key"), ("row_order",))}
    return arrays | {("metadata",): json.dumps(metadata)}


def _trained_metadata(entries: Entries) -> Record:
    """Its row-normalise divided by the sum of absolute values, which is now called l1-normalise."""
    facts = json.loads(entries["facts",])
    steps = ["l1-normalise" if step == "row-normalise" else step for step in facts["plan"]["features"]]
    return facts | {"config": facts["plan"] | {"features": steps}}


def _baseline_metadata(entries: Entries) -> Record:
    matrices = [value for path, value in entries.items() if path[0] == "state_dict" and path[-1].endswith("weight")]
    return {
        "recipe": recipe_from_version_1(
            {path[1]: value for path, value in entries.items() if path[:-1] == ("recipe",)}
        ),
        "n_features": len(matrices[0]),
        "target_names": [str(number) for number in range(len(matrices[-1][0]))],
        "dataset": entries["trained_on", "dataset"],
        "digest": entries["trained_on", "digest"],
        "epoch": entries["epoch",],
    }
