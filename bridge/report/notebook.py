"""The report from one call in Python."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

from bridge.datasets.loading import open_any_dataset
from bridge.datasets.splits import SplitChoice
from bridge.errors import InputError
from bridge.evaluation.opening import open_run
from bridge.evaluation.results import Results
from bridge.files.home import write_atomically
from bridge.files.source import Source
from bridge.predictions.layout import Layout
from bridge.predictions.record import Level, Task
from bridge.predictions.writer import export_bytes
from bridge.report.page import report_html


@dataclass(frozen=True)
class Report:
    """Shows itself as the last value of a notebook cell."""

    html: str = field(repr=False)

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path).expanduser(), self.html.encode())

    def _repr_html_(self) -> str:
        frame = 'title="bridge-eval report" sandbox="allow-scripts" style="width:100%;height:900px;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


def report(
    logits_or_path: Any,
    labels: Any = None,
    *,
    train: Any = None,
    val: Any = None,
    test: Any = None,
    edges: Any = None,
    class_names: Sequence[str] | None = None,
    task: Task | None = None,
    level: Level | None = None,
    pairs: Any = None,
    groups: Any = None,
    dataset: str | Path | None = None,
    split_index: int | None = None,
) -> Report:
    """Report on logits, given as to `bridge.export`, or on a predictions file or a checkpoint."""
    if not isinstance(logits_or_path, str | Path):
        splits = {"train": train, "val": val, "test": test}
        rows: dict[str, Any] = {"task": task, "level": level, "pairs": pairs, "groups": groups}
        source = Source("logits.npz", export_bytes(logits_or_path, labels, splits, edges, class_names, **rows))
    elif any(one is not None for one in (labels, train, val, test, edges, class_names, pairs, groups)):
        raise InputError("A file brings its own labels, splits and edges. Give it alone, or with a dataset.")
    else:
        source = Source.at(logits_or_path)
    graph = None if dataset is None else open_any_dataset(str(dataset))
    run = open_run(source, graph, SplitChoice(split_index), layout=Layout(task=task, level=level))
    return Report(report_html(Results(run)))
