"""How many more results are settled when a checkpoint holds more than its weights?

    python -m benchmarks.saved_evidence [--seed N] [--models N]

Each model of the zoo whose bare state_dict is unsettled or wrong is evaluated again, saved in several other ways.
One that is settled and right is evaluated only in the ways that could mislead.
"""

import argparse
import io
import time
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import torch
from sklearn.metrics import log_loss

from benchmarks import recipes, zoo

FIRST_SEED = 8000  # lower seeds were used to choose the margins
SLOW_DATASETS = ("citeseer", "minesweeper", "tolokers", "chameleon")
MISLEADING = "Adam's state and another epoch's scores"


def extras(script: zoo.Script, model: zoo.Trained) -> dict[str, dict[str, object]]:
    graph = zoo.graph_of(script)
    val, test = (zoo.parts_of(script, graph)[name] for name in ("val", "test"))
    val_accuracy, test_accuracy = (zoo.scores(model.logits, graph.labels, rows)[0] for rows in (val, test))
    probabilities = torch.tensor(model.logits[val]).double().softmax(dim=1).numpy()
    loss = log_loss(graph.labels[val], probabilities, labels=range(graph.n_classes))
    random = np.random.default_rng(script.seed)
    older = {"val_acc": val_accuracy + random.integers(1, 8) / len(val), "val_loss": loss * random.uniform(0.9, 1)}
    return {
        "Adam's state": {"optimizer": model.optimiser},
        "val accuracy": {"val_acc": val_accuracy},
        "val and test accuracy": {"val_acc": val_accuracy, "test_acc": test_accuracy},
        "val loss": {"val_loss": loss},
        MISLEADING: {"optimizer": model.optimiser, **older},
    }


def verdicts(script: zoo.Script) -> dict[str, str]:
    graph, model = zoo.graph_of(script), zoo.trained(script)
    truth = zoo.scores(model.logits, graph.labels, zoo.parts_of(script, graph)["test"])
    found = {"nothing": recipes.verdict_on(recipes.evaluate(script, model), truth)}
    for name, extra in extras(script, model).items():
        found[name] = found["nothing"]
        if found["nothing"] != "settled, right" or name == MISLEADING:
            torch.save({"model": torch.load(io.BytesIO(model.checkpoint)), **extra}, content := io.BytesIO())
            run = recipes.evaluate(script, replace(model, checkpoint=content.getvalue()))
            found[name] = recipes.verdict_on(run, truth)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="of the first model")
    parser.add_argument("--models", type=int, default=48)
    options, started = parser.parse_args(), time.process_time()
    scripts = map(zoo.random_script, range(options.seed, options.seed + 10 * options.models))
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for script in [script for script in scripts if script.dataset not in SLOW_DATASETS][: options.models]:
        found = verdicts(script)
        print(script.seed, script.dataset, script.layer, script.twist, *found.values(), sep=" | ", flush=True)
        for name, verdict in found.items():
            tallies[name][verdict] += 1
    columns = recipes.VERDICTS[:-1]
    print(f"| Beside the weights | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, tally in tallies.items():
        print(f"| {name} | {' | '.join(str(tally[column]) for column in columns)} |")
    print(f"{time.process_time() - started:.0f} s of CPU time")


if __name__ == "__main__":
    main()
