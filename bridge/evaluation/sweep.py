"""One file of a sweep: what identifies its result, how it is evaluated, and its place on the leaderboard."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from bridge.analysis.series import leaderboard, ranked_names
from bridge.datasets.graph import Graph
from bridge.datasets.graph_set import Dataset
from bridge.datasets.splits import AUTOMATIC_SPLIT, SplitChoice
from bridge.errors import InputError
from bridge.evaluation.opening import CHECKPOINT_SUFFIXES, absolute, natural_key, open_run, short_names, split_in_name
from bridge.evaluation.results import Results
from bridge.files.formats import SUFFIXES
from bridge.files.source import Source
from bridge.predictions.record import Predictions, digest_of

Summary = dict[str, Any]  # plain JSON: all that the leaderboard needs of a run


@dataclass(frozen=True, eq=False)
class Setting:
    """What every file of a sweep is evaluated on."""

    dataset: Dataset | None = None
    split: SplitChoice = AUTOMATIC_SPLIT

    def key(self, source: Source) -> str:
        """Identify a result by the content of all that it rests on, wherever the files lie."""
        parts = (source.digest, source.suffix, self._split_for(source.name).index, self._shared_key)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]

    def evaluate(self, source: Source) -> tuple[Predictions, Summary]:
        run = open_run(source, self.dataset, self._split_for(source.name))
        return run, _summary(run)

    def _split_for(self, file_name: str) -> SplitChoice:
        """Counted on another split, gcn_split3.pt would be tested on nodes that it was trained on."""
        has_several = self.dataset is not None and len(self.dataset.splits) > 1
        return SplitChoice(split_in_name(file_name)) if self.split.is_automatic and has_several else self.split

    @cached_property
    def _shared_key(self) -> tuple[object, ...]:
        key: tuple[object, ...] = (own_version(), self.split.file and self.split.file.digest, self.split.seed)
        if dataset := self.dataset:
            splits = [{name: digest_of(rows) for name, rows in parts.items()} for parts in dataset.splits]
            key += (
                dataset.digest,
                dataset.name,
                dataset.class_names,
                dataset.targets and dataset.targets.names,
                splits,
            )
        if isinstance(dataset, Graph):
            key += ({name: digest_of(values) for name, values in dataset.columns.items()},)
        return key


def own_version() -> str:
    try:
        return version("bridge-eval")
    except PackageNotFoundError:
        return "from a checkout"


def files_in(paths: Iterable[str], inputs: Iterable[str | None] = ()) -> dict[str, Path]:
    """Name each file by its path below the folder that holds them all. In a folder, `inputs` are passed over."""
    passed_over = [Path(one).expanduser().resolve() for one in inputs if one and Path(one).expanduser().exists()]
    files: list[Path] = []
    for path in map(absolute, paths):
        if not path.exists():
            raise InputError(f"There is no file or folder at {path}. Check the path.")
        found = (
            [one for one in _candidates(path) if not _is_within(one, passed_over, path)] if path.is_dir() else [path]
        )
        if not found:
            raise InputError(f"The folder {path} holds no checkpoint and no predictions. Check the path.")
        files += found
    named = {name: file for file, name in short_names(files).items()}
    return {name: named[name] for name in sorted(named, key=natural_key)}


def _candidates(folder: Path) -> Iterable[Path]:
    for path in folder.rglob("*"):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in (*SUFFIXES, *CHECKPOINT_SUFFIXES) and path.is_file() and not is_hidden:
            yield path


def _is_within(file: Path, others: Sequence[Path], folder: Path) -> bool:
    """Say whether a file is, or lies in, one of the others. One that holds the whole folder does not count."""
    return any(file.resolve().is_relative_to(one) and not folder.resolve().is_relative_to(one) for one in others)


def _summary(run: Predictions) -> Summary:
    figures = {split: leaderboard({"": run}, split).drop(columns=["name", "trust"]) for split in run.splits}
    return {
        "trust": run.origin.trust,
        "split": run.origin.split,
        "main_split": run.main_split,
        "headline_metric": run.headline_metric,
        "figures": {split: table.to_dict("records")[0] for split, table in figures.items()},
        "warnings": [asdict(doubt) for doubt in Results(run).warnings],
    }


def ranked_groups(summaries: Mapping[str, Summary], on: str | None) -> list[tuple[str, list[str]]]:
    """Rank only runs that were counted on the same items. Return each group's split and names, the largest first.

    Each summary needs its run's `split_keys` too.
    """
    groups: dict[tuple[str, str], list[str]] = {}
    for name, summary in summaries.items():
        split = on or summary["main_split"]
        groups.setdefault((split, summary["split_keys"][split]), []).append(name)
    ranked = []
    for (split, _), names in groups.items():
        figures = {name: summaries[name]["figures"][split] for name in names}
        ranked.append((split, ranked_names(figures, [summaries[name]["headline_metric"] for name in names])))
    return sorted(ranked, key=lambda group: -len(group[1]))
