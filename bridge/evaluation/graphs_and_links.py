"""Run graph classifiers and link predictors that are rebuilt from their weights.

No dataset comes with a split that their scripts would have used, so only the script's own split gives a result.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch.nn import functional as F

from bridge.checkpoints.graph_classifiers import GraphClassifier
from bridge.checkpoints.link_predictors import LinkPredictor
from bridge.checkpoints.opening import Checkpoint
from bridge.checkpoints.ordering import OTHER_ROUTES
from bridge.core import Dataset, Diagnostic, InputError, MismatchError, Option, Question, Run, Split, Targets
from bridge.core.errors import UnsupportedError
from bridge.core.questions import OWN_SPLIT, SPLIT
from bridge.core.splits import agrees
from bridge.core.task import LINK_CLASSES
from bridge.datasets.link_splits import SAVE_LINKS, Links, LinkSplit, find_links, stand_in_links
from bridge.datasets.splits import choose_split, saved_parts
from bridge.evaluation.class_order import in_models_order
from bridge.evaluation.clues import with_saved_scores
from bridge.evaluation.pairs_on_graph import pairs_on
from bridge.evaluation.readings import Request, run_readings
from bridge.evaluation.split_checks import saved_split_differs
from bridge.models.devices import on_device
from bridge.models.item_inputs import GraphInputs, LinkInputs, PairInputs, with_columns_for
from bridge.training.problems import graph_sizes

N_PROBES = 2000  # edges, and as many other pairs, on which a model shows whether it predicts links
MOST_LINK_LOSS = 0.6  # there; a guess has 0.69


def evaluate_graph_classifier(request: Request, dataset: Dataset, split: Split | None) -> Run:
    checkpoint, choices = request.checkpoint, request.choices
    if not dataset.class_names:
        raise UnsupportedError(
            f"The graphs of {dataset.name} have no classes, and only classifiers are rebuilt from their weights.",
            OTHER_ROUTES,
        )
    seen, kept = with_columns_for(dataset, partial(_takes, checkpoint, dataset))
    saved = saved_parts(checkpoint.splits, dataset)
    own = Split(saved, f"the split saved in {checkpoint.name}", "own") if saved and saved.keys() - {"train"} else None
    used = split or own or Split(choose_split(dataset).parts, "a split that was generated here", "generated")
    # The graphs that are not held out tell the recipe, even where the split does not list them.
    train = used.parts.get("train", np.setdiff1d(dataset.ids, np.concatenate(list(used.parts.values()))))
    train_nodes = np.flatnonzero(np.isin(dataset.graph.graph_of_node, train)) if len(train) else None
    has_learned = False

    def run_on(ordered: Dataset) -> Run:
        nonlocal has_learned
        given = replace(seen, targets=ordered.targets)
        run, has_learned_these = run_readings(
            request,
            given,
            used,
            runner_of=lambda entry: GraphClassifier(entry, given, choices),
            inputs_of=lambda where: GraphInputs(given, where, train_rows=train_nodes),
            as_items=partial(replace, level="graph", edges=None, columns=graph_sizes(dataset.graph), dataset=ordered),
            fitted_on=replace(used, parts=used.parts | {"train": train}),
        )
        has_learned |= has_learned_these
        return run

    run = in_models_order(run_on, dataset)
    if kept:
        run = run.with_notes(f"the model takes only the {kept} of the nodes")
    if not (split or own):
        look_for = (
            f"{dataset.name} comes with no split, so scripts shuffle it themselves. Save the numbers of the graphs in "
            "each part as train_idx, val_idx and test_idx, in a file or in the checkpoint."
        )
        return _with_split_question(run, "Which graphs did your script hold out?", look_for)
    if not has_learned and "pooling" not in choices:
        raise _unlearned(checkpoint.name, f"the classes of {dataset.name}", "--pooling")
    run, is_confirmed = with_saved_scores(run, checkpoint.scores)
    if split and saved and not agrees(saved, split.parts):
        cause = saved_split_differs(saved, split, "graph")
    elif split and not (saved or is_confirmed) and (split.index is not None or split.source == "generated"):
        cause = "This split was generated here, so its test graphs may be ones that the model was trained on."
    else:
        return run
    return run.with_warnings([Diagnostic("split", cause, "Give the split that it was trained on.", ["--splits FILE"])])


def _takes(checkpoint: Checkpoint, dataset: Dataset, width: int) -> bool:
    if not any(width in weight.shape for weight in checkpoint.weights.values()):
        return False
    with suppress(InputError):
        GraphClassifier(checkpoint, dataset.with_nodes(features=np.zeros((dataset.n_nodes, width), np.float32)), {})
        return True
    return False


def evaluate_link_predictor(request: Request, dataset: Dataset, split: Split | None) -> Run:
    checkpoint, choices = request.checkpoint, request.choices
    if split is not None and not isinstance(split, LinkSplit):
        raise MismatchError(
            f"{checkpoint.name} predicts links, but {split.description} is one of nodes.",
            f"Give the pairs that its script held out. {SAVE_LINKS}",
            options=["--splits FILE"],
        )
    own = None if split else find_links(checkpoint.pairs, dataset, checkpoint.name)
    if split:
        links, description = split.links, split.description
    elif own:
        links, description = own, f"the links saved in {checkpoint.name}"
    else:
        links, description = stand_in_links(dataset), "an 85/5/10 split of the links that was generated here"
    scored = replace(dataset, targets=Targets("classification", links.labels, LINK_CLASSES), splits=())
    shown = links.shown(scored)
    run, has_learned = run_readings(
        request,
        shown,
        Split(links.parts, description, "own" if split or own else "generated"),
        runner_of=lambda entry: LinkPredictor(entry, shown, choices),
        inputs_of=lambda where: LinkInputs(scored, where, links),
        as_items=partial(_as_pairs, dataset, links),
    )
    if not (split or own):
        look_for = f"A model scores the links that it was trained on too well. {SAVE_LINKS}"
        return _with_split_question(run, "Which links did your script hold out?", look_for)
    if not has_learned and "link_decoder" not in choices:
        raise _unlearned(checkpoint.name, f"the links of {dataset.name}", "--link-decoder")
    hidden = "val and test links carry no messages"
    if links.val_is_shown:
        hidden = "test links carry no messages and val links only for test (as in PyG's RandomLinkSplit)"
    run = run.with_notes(hidden, *links.notes)
    return with_saved_scores(run, checkpoint.scores)[0].with_warnings(_leak_warnings(run, links, dataset))


def _as_pairs(dataset: Dataset, links: Links, run: Run) -> Run:
    """The columns, groups and times of the nodes are not those of the pairs."""
    run = replace(run, level="edge", ids=dataset.ids[links.pairs.T], dataset=dataset)
    return pairs_on(dataset, replace(run, columns={}, groups=links.groups, times=None))


def _leak_warnings(run: Run, links: Links, dataset: Dataset) -> list[Diagnostic]:
    held_out, train = (links.keys(links.of(part), dataset.n_nodes) for part in (run.main_split, "train"))
    if not (n_seen := int(np.isin(held_out, train).sum())):
        return []
    message = (
        f"At least {n_seen:,} of the {len(held_out):,} {run.main_split} links are in train too, in one direction or "
        "the other. They carry no messages here, but the model was trained on them, so the results are too good."
    )
    return [Diagnostic("overlap", message, "Split each undirected link once, as is_undirected=True does in PyG.")]


def scores_links(runner: LinkPredictor, dataset: Dataset, device: torch.device) -> bool:
    """Say whether a model gives edges and random pairs the odds that only training on links would.

    Any GNN ranks its own edges high, so it takes the loss to tell, at the model's own temperature.
    """
    edges, random = dataset.edges.index, np.random.default_rng(0)
    if not (edges := edges[:, edges[0] != edges[1]]).size:
        return False
    pairs = np.hstack([random.choice(edges, N_PROBES, axis=1), random.integers(dataset.n_nodes, size=(2, N_PROBES))])
    labels, start = (torch.arange(2 * N_PROBES) < N_PROBES).long(), runner.starts[0]
    scalings = ["none", *(name for name, odds in runner.odds("feature_norm", start).items() if odds >= 0.2)]

    def losses(where: torch.device) -> list[float]:
        inputs, found = PairInputs(dataset, where, pairs), []
        for scaling in scalings:
            with torch.no_grad(), suppress(InputError):
                logits = runner.run(replace(start, feature_norm=scaling), inputs).logits.cpu()
                found.append(float(F.cross_entropy(F.pad(logits, (2 - logits.shape[1], 0)), labels)))
        return found

    return any(loss < MOST_LINK_LOSS for loss in on_device(losses, device)[0])


def _with_split_question(run: Run, text: str, look_for: str) -> Run:
    own = Option(OWN_SPLIT, "Those in a file of mine", "--splits FILE")
    asked = Question(SPLIT, text, look_for, (own,), is_open_ended=True)
    return run.with_origin(trust="unsettled", questions=(asked, *run.origin.questions))


def _unlearned(file_name: str, what: str, flag: str) -> InputError:
    return UnsupportedError(
        f"Under no reading has {file_name} learnt {what}, so its script did something that the weights do not show.",
        f"{OTHER_ROUTES} If it is only untrained, give its settings.",
        options=[flag],
    )
