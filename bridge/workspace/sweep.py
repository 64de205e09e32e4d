"""Evaluate many files into the workspace. A run's id is the key of its content, so none is evaluated twice."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bridge.core import InputError, Predictions
from bridge.evaluation.sweep import Setting, Summary
from bridge.io.home import bridge_home
from bridge.io.source import Source
from bridge.workspace.manifest import read_manifest
from bridge.workspace.storage import write_run

Outcome = tuple[Predictions, Summary] | str  # or why the file failed
Workers = Callable[[Setting, Sequence[Source]], Iterator[tuple[Source, Outcome]]]


@dataclass
class Sweep:
    summaries: dict[str, Summary] = field(default_factory=dict)  # by the file's name, each with its run's `id`
    failures: dict[str, str] = field(default_factory=dict)
    n_evaluated: int = 0


def attempt(setting: Setting, source: Source) -> Outcome:
    try:
        return setting.evaluate(source)
    except InputError as error:
        return str(error)
    except Exception as error:  # whatever one file causes, the others go on
        return f"It caused an unexpected {type(error).__name__}: {error}. Try it alone, with evaluate or score."


def in_this_process(setting: Setting, sources: Sequence[Source]) -> Iterator[tuple[Source, Outcome]]:
    return ((source, attempt(setting, source)) for source in sources)


def sweep(files: Mapping[str, Path], setting: Setting, workers: Workers, report: Callable[[str, str], None]) -> Sweep:
    """Save each run as it ends, and keep only its summary in memory. `report` hears of each file and its fate."""
    found, waiting, copies = Sweep(), dict[str, Source](), dict[str, list[str]]()
    keys: dict[str, str] = {}

    def record(name: str, result: Summary | str, fate: str) -> None:
        if isinstance(result, str):
            found.failures[name] = result
        else:
            found.summaries[name] = result
        report(name, "failed" if isinstance(result, str) else fate)

    for name, path in files.items():
        try:
            key = keys[name] = setting.key(source := _readable(name, path))
        except InputError as error:
            record(name, str(error), "failed")
            continue
        try:
            summary = _saved_summary(key)
        except InputError:  # a run that is absent or damaged is evaluated again
            summary = {}
        if summary:
            record(name, summary, "already done")
        else:
            waiting.setdefault(key, source)
            copies.setdefault(key, []).append(name)
    for source, outcome in workers(setting, list(waiting.values())) if waiting else ():
        first, *others = copies[key := keys[source.name]]
        if not isinstance(outcome, str) and _has_changed(source, files[first]):
            outcome = f"{source.name} changed while it was being evaluated. Sweep again once it is written."
        result = outcome if isinstance(outcome, str) else _save(key, outcome[0].with_origin(name=first), outcome[1])
        found.n_evaluated += not isinstance(result, str)
        record(first, result, "evaluated")
        for name in others:
            record(name, result, f"the same as {first}")
    found.summaries = {name: found.summaries[name] for name in files if name in found.summaries}
    found.failures = {name: found.failures[name] for name in files if name in found.failures}
    return found


def _readable(name: str, path: Path) -> Source:
    source = replace(Source.at(path), name=name)
    with source.parsing("a readable file"):
        assert source.digest
    return source


def _has_changed(source: Source, path: Path) -> bool:
    try:
        return _readable(source.name, path).digest != source.digest
    except InputError:
        return True


def _save(key: str, run: Predictions, summary: Summary) -> Summary:
    """A workspace that cannot be written is no fault of one file, so it ends the sweep."""
    write_run(run, bridge_home() / "runs" / key, sweep=summary)
    return _saved_summary(key)


def _saved_summary(key: str) -> Summary:
    manifest = read_manifest(bridge_home() / "runs" / key)
    known = {"id": key, "split_keys": manifest.summary.split_keys, "questions": manifest.origin.questions}
    return dict(manifest.sweep) | known if manifest.sweep else {}
