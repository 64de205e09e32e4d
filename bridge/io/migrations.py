"""Bring what a released version stored up to date. Each function takes an old record, and returns a current one."""

from typing import Any

Record = dict[str, Any]


def run_manifest_from_version_1(manifest: Record) -> Record:
    """A warning was one sentence, and a run kept a checkpoint only if its model was trained here."""
    origin = dict(manifest["origin"])
    origin["warnings"] = [{"code": old["kind"], "message": old["message"]} for old in origin.pop("doubts")]
    summary = {"task_title": "node classification", "ranges": {}} | manifest["summary"]
    return manifest | {"version": 2, "origin": origin, "summary": summary, "candidates": [], "trained_here": True}
