"""Choose the runs of one dataset whose means can be ranked: finished, settled, distinct, and on the same splits."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

from bridge.analysis.table.entries import Entry
from bridge.analysis.table.grouping import grouped
from bridge.core import MismatchError
from bridge.io.run_names import model_in_name
from bridge.metrics.links import is_by_rank
from bridge.metrics.table import METRICS

BySplit = dict[Hashable, list[Entry]]  # a model's runs, by the content of their split

STOPPED = "their training was stopped by hand"
OTHER_SPLIT = "they do not look trained on their split"
SAME_SCORES = "they have the same scores on different splits, and a model counts only on the split it was trained on"
SETTLED_SINCE = "a settled run of the same model, split and seed takes their place"
COPY = "each has the same scores as a run that is counted"
SUPERSEDED = "a later run of the same model, split and seed takes their place"
EDITED = "their script was edited and run again"
OTHER_EPOCH = "each training counts once, at its best epoch on val, or else at its last"
UNDEFINED = "the metric is undefined for them"
OTHER_RIVALS = "they rank a true pair among all the negatives, and other runs within its group"
UNFILTERED = "they rank a true pair against known links that other runs leave out, given the graph or the train pairs"
FEW_SHARED = "their model shares too few splits with the others"
UNSHARED = "not every model has a result on their split"


@dataclass(eq=False)
class Selection:
    on: str
    metric: str
    counted: dict[str, BySplit] = field(default_factory=dict)
    unsettled: dict[str, list[Entry]] = field(default_factory=dict)  # a model has no mean while one of its runs is so
    left_out: dict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))  # by the reason
    n_runs: int = 0  # of the model that has the most, on all of its splits
    lacking: list[str] = field(default_factory=list)  # the models for whose sake the others lose a split

    def leave_out(self, entries: list[Entry], unwanted: Iterable[Entry], why: str) -> list[Entry]:
        """Return the rest."""
        if not (gone := dict.fromkeys(unwanted)):
            return entries
        self.left_out[why] += gone
        return [entry for entry in entries if entry not in gone]


def select_runs(by_model: Mapping[str, list[Entry]], on: str, metric: str, *, all_splits: bool) -> Selection:
    selection, why = Selection(on, metric), f"they have no {on} rows" if on != "all" else "the other runs have no split"
    by_model = {
        model: selection.leave_out(entries, (entry for entry in entries if on not in entry.abstract.sizes), why)
        for model, entries in by_model.items()
    }
    split_of, ungrouped = _splits(by_model, on), _lacking_groups(by_model, metric)
    unfiltered = _less_filtered(split_of, on, metric)
    for model, entries in by_model.items():
        entries = selection.leave_out(entries, filter(ungrouped.__contains__, entries), OTHER_RIVALS)
        entries = selection.leave_out(entries, filter(unfiltered.__contains__, entries), UNFILTERED)
        entries = selection.leave_out(entries, (entry for entry in entries if entry.was_stopped_by_hand), STOPPED)
        entries = selection.leave_out(entries, _settled_since(entries, split_of), SETTLED_SINCE)
        if any(entry.is_unsettled for entry in entries):
            selection.unsettled[model] = entries
            continue
        doubted = (entry for entry in entries if any(warning.code == "split" for warning in entry.origin.warnings))
        entries = _distinct(selection.leave_out(entries, doubted, OTHER_SPLIT), split_of, selection)
        undefined = [entry for entry in entries if math.isnan(entry.value(on, metric))]
        if len(undefined) < len(entries):
            entries = selection.leave_out(entries, undefined, UNDEFINED)
        if entries:
            selection.counted[model] = grouped(sorted(entries, key=_in_order), split_of.__getitem__)
            selection.n_runs = max(selection.n_runs, len(entries))
    if not all_splits and len(selection.counted) > 1:
        _keep_shared_splits(selection)
    return selection


def _in_order(entry: Entry) -> tuple[int, int, int, str]:
    return entry.origin.split_index or 0, entry.origin.seed or 0, len(entry.name), entry.name


def _splits(by_model: Mapping[str, list[Entry]], on: str) -> dict[Entry, Hashable]:
    """Know a split by its rows, whatever its number. A file of test rows is on the one split that has those rows.

    Rows with no ids may look alike on several splits, so numbers do part the splits of one model.
    """
    entries = [entry for members in by_model.values() for entry in members]
    content: dict[Entry, Hashable] = {}
    for rows, members in grouped(entries, lambda entry: entry.abstract.row_keys[on]).items():
        trains = {entry.abstract.train_key for entry in members} - {""}
        content |= {entry: (rows, entry.abstract.train_key if len(trains) > 1 else "") for entry in members}
    alike = {
        key
        for members in by_model.values()
        for key, runs in grouped(members, content.__getitem__).items()
        if len({run.origin.split_index for run in runs} - {None}) > 1
    }
    return {entry: (key, entry.origin.split_index if key in alike else None) for entry, key in content.items()}


def _lacking_groups(by_model: Mapping[str, list[Entry]], metric: str) -> set[Entry]:
    """Find the runs with no ranking groups, if others have them and the metric counts places in a ranking."""
    entries = {entry for members in by_model.values() for entry in members}
    lacking = {entry for entry in entries if not entry.has_metric("ndcg_at_10")}
    counts_places = is_by_rank(metric) or METRICS[metric].family in ("precision", "recall")
    return lacking if counts_places and lacking != entries else set()


def _less_filtered(split_of: Mapping[Entry, Hashable], on: str, metric: str) -> set[Entry]:
    """Find the runs whose ranks leave out fewer known links than those of another run on the same split."""
    family = METRICS[metric].family
    is_within_groups = family in ("ndcg", "map", "precision", "recall")
    n_known = {
        entry: entry.abstract.n_known[on]
        for entry in split_of
        if on in entry.abstract.n_known
        and (is_by_rank(metric) or (is_within_groups and entry.has_metric("ndcg_at_10")))
    }
    most = {split: max(map(n_known.__getitem__, runs)) for split, runs in grouped(n_known, split_of.get).items()}
    return {entry for entry, n in n_known.items() if n < most[split_of[entry]]}


def _settled_since(entries: list[Entry], split_of: Mapping[Entry, Hashable]) -> Iterable[Entry]:
    """The answer to a question about the split gives the same scores on another one."""
    settled = [entry for entry in entries if not entry.is_unsettled]
    taken = {(split_of[entry], entry.origin.seed) for entry in settled}
    for entry in (entry for entry in entries if entry.is_unsettled):
        is_placed = not any(question.leaves_no_range for question in entry.origin.questions)
        if (is_placed and (split_of[entry], entry.origin.seed) in taken) or any(map(entry.has_scores_of, settled)):
            yield entry


def _distinct(entries: list[Entry], split_of: Mapping[Entry, Hashable], selection: Selection) -> list[Entry]:
    """Keep one run of each training. Without a seed, a name tells one from another, and so does each recording."""
    unseeded = [entry for entry in entries if entry.is_recorded and entry.origin.seed is None]
    for runs in grouped(unseeded, split_of.__getitem__).values():
        script = max(runs, key=_time).origin.files
        entries = selection.leave_out(entries, (run for run in runs if run.origin.files != script), EDITED)

    def training(entry: Entry) -> Hashable:
        if entry.origin.seed is not None:
            return split_of[entry], entry.origin.seed
        return entry if entry.is_recorded else (split_of[entry], model_in_name(entry.origin.name))

    kept = [_one_of(runs, selection) if runs[1:] else runs[0] for runs in grouped(entries, training).values()]
    for twins in _with_same_scores(sorted(kept, key=_in_order)):
        if len({split_of[entry] for entry in twins}) > 1:
            kept = selection.leave_out(kept, twins, SAME_SCORES)
        else:
            kept = selection.leave_out(kept, twins[1:], COPY)
    return kept


def _time(entry: Entry) -> float:
    """A file is later than any saved run."""
    return entry.saved_at.timestamp() if entry.saved_at else math.inf


def _one_of(runs: list[Entry], selection: Selection) -> Entry:
    """Checkpoints of one training have names of their own, and differ in epoch. Whole trainings may differ so too."""
    runs = sorted(runs, key=_time, reverse=True)
    if not any(entry.is_recorded or "plan" in (entry.origin.model or {}) for entry in runs):
        latest = {entry.origin.name: entry for entry in reversed(runs)}
        older = (entry for entry in runs if entry.saved_at and latest[entry.origin.name] is not entry)
        runs = selection.leave_out(runs, older, SUPERSEDED)
        epochs = {entry.origin.epoch for entry in runs}
        if len(epochs) > 1 and None not in epochs:
            best = max(runs, key=lambda entry: _merit_on_val(entry, selection.metric)).origin.epoch
            runs = selection.leave_out(runs, (entry for entry in runs if entry.origin.epoch != best), OTHER_EPOCH)
    first, *others = runs
    for other in others:
        if other.saved_at is None and other.abstract.values[selection.on] != first.abstract.values[selection.on]:
            raise MismatchError(
                f"{first.name} and {other.name} are one model on the same split with the same seed, yet they differ.",
                "Leave one out, or put the seeds in their names, as in gcn_seed1.npz.",
            )
        selection.left_out[SUPERSEDED if other.saved_at else COPY].append(other)
    return first


def _merit_on_val(entry: Entry, metric: str) -> tuple[float, int]:
    value, epoch = entry.value("val", metric) if "val" in entry.abstract.values else math.nan, entry.origin.epoch or 0
    return (-math.inf, epoch) if math.isnan(value) else (METRICS[metric].oriented(value), -epoch)


def _with_same_scores(entries: list[Entry]) -> list[list[Entry]]:
    """Only runs that agree on an item are compared, so that the work grows with the runs and not with their pairs."""
    groups: dict[Entry, list[Entry]] = {}
    first_with: dict[tuple[int, int], Entry] = {}
    for entry in entries:
        items = entry.abstract.scores_by_id.items()
        others = dict.fromkeys(first_with[item] for item in sorted(first_with.keys() & items))
        if twin := next(filter(entry.has_scores_of, others), None):
            groups[twin].append(entry)
        else:
            groups[entry] = [entry]
            first_with.update(dict.fromkeys(items, entry))
    return [group for group in groups.values() if len(group) > 1]


def _keep_shared_splits(selection: Selection) -> None:
    """Some splits are easier than others, so a mean over one set of them says nothing against a mean over another."""
    counted = selection.counted
    fullest, *others = sorted(counted, key=lambda model: (-len(counted[model]), -_n_runs(counted[model]), model))
    if len(counted[fullest]) == 1:  # then the split that the most models have
        fullest, *_ = max(grouped([fullest, *others], lambda model: next(iter(counted[model]))).values(), key=len)
    shared = set(counted[fullest])
    needed = min(2, len(shared))
    for model in sorted(counted, key=lambda model: (-len(counted[model]), model)):
        if len(shared & counted[model].keys()) >= needed:
            shared &= counted[model].keys()
        else:
            selection.left_out[FEW_SHARED] += [entry for runs in counted.pop(model).values() for entry in runs]
    every_split = {split for by_split in counted.values() for split in by_split}
    selection.lacking = [model for model, by_split in counted.items() if len(by_split) < len(every_split)]
    for by_split in counted.values():
        for split in [split for split in by_split if split not in shared]:
            selection.left_out[UNSHARED] += by_split.pop(split)


def _n_runs(by_split: BySplit) -> int:
    return sum(map(len, by_split.values()))
