"""How often is a bare checkpoint's result settled, and is it then right?

    python -m benchmarks.recipes [--seed N] [--models N] [--keep FOLDER] [--verbose]

Trains a random zoo of real DGL and PyG models, and evaluates each bare state_dict with no settings given.
The truth is the trained model's own output, scored by scikit-learn on the split that it was trained on.
"""

import argparse
import time
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks import zoo
from bridge.core import InputError, Predictions, Split
from bridge.core.questions import JUDGED_METRICS, TOLERANCE
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.io.source import Source
from bridge.metrics.by_split import metric_range

FIRST_SEED = 5384  # lower seeds were used to build the search
VERDICTS = ("settled, right", "settled, wrong", "range holds", "range misses", "asked, no range", "refused")


def evaluate(script: zoo.Script, model: zoo.Trained) -> Predictions:
    """A random split that the script saved is given. Any other is left for the product to find."""
    graph = zoo.graph_of(script)
    split = Split(zoo.parts_of(script, graph), "the script's split", "own") if script.train_share else None
    return evaluate_checkpoint(Source("model.pt", model.checkpoint), graph, split, device="cpu")


def verdict_on(run: Predictions, truth: tuple[float, float]) -> str:
    if run.lacks_range:
        return "asked, no range"
    spans = [metric_range(run, "test", metric) for metric in JUDGED_METRICS]
    slack = TOLERANCE + 1e-9
    is_right = all(low - slack <= value <= high + slack for (low, high), value in zip(spans, truth, strict=True))
    if run.is_unsettled:
        return "range holds" if is_right else "range misses"
    return "settled, right" if is_right else "settled, wrong"


def judge(script: zoo.Script, folder: Path | None) -> tuple[str, str]:
    """Return the verdict, and what was shown."""
    graph, model = zoo.graph_of(script), zoo.trained(script, folder)
    truth = zoo.scores(model.logits, graph.labels, zoo.parts_of(script, graph)["test"])
    try:
        run = evaluate(script, model)
    except InputError as error:
        return "refused", str(error)
    spans = [] if run.lacks_range else [metric_range(run, "test", metric) for metric in JUDGED_METRICS]
    shown = ", ".join(
        f"{low:.3f} to {high:.3f} for {true:.3f}" for (low, high), true in zip(spans, truth, strict=False)
    )
    return verdict_on(run, truth), f"{shown} {[question.setting for question in run.origin.questions]}"


def report(results: list[tuple[zoo.Script, str]]) -> None:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for script, verdict in results:
        for group in ("ordinary" if script.is_ordinary else script.twist, "all"):
            tallies[group].update(["models", verdict])
    columns = ("models", *VERDICTS)
    print(f"| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for group in sorted(tallies, key=lambda group: (group == "all", group != "ordinary", group)):
        print(f"| {group} | {' | '.join(str(tallies[group][column]) for column in columns)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="of the first model")
    parser.add_argument("--models", type=int, default=128)
    parser.add_argument("--keep", type=Path, help="a folder in which trained models are kept for the next run")
    parser.add_argument("--verbose", action="store_true", help="print each model's verdict")
    options, started, results = parser.parse_args(), time.process_time(), []
    for seed in range(options.seed, options.seed + options.models):
        script = zoo.random_script(seed)
        verdict, shown = judge(script, options.keep)
        results.append((script, verdict))
        if options.verbose:
            print(
                seed, verdict, script.dataset, script.library, script.layer, script.twist, shown, sep=" | ", flush=True
            )
    report(results)
    print(f"{time.process_time() - started:.0f} s of CPU time")


if __name__ == "__main__":
    main()
