"""Fit the weights with which the signs of a recipe are judged, and write bridge/checkpoints/evidence.json.

    python -m benchmarks.evidence [--models N] [--keep FOLDER]

Each model of the zoo is measured under its true recipe, and under every other that the search would try from there.
The weights are those of the logistic regression that best tells the true one, on top of the prior odds.
Run it after any change to signs.py, evidence.py, or the odds in settings.toml and rules.py. It takes about six
seconds for each model.
"""

import argparse
import json
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks import zoo
from bridge.checkpoints.evidence import COLLECTIONS, WEIGHTS_FILE, Comparison, Measured, Weights
from bridge.checkpoints.fitting import Search
from bridge.checkpoints.opening import open_checkpoint
from bridge.checkpoints.recipe import Recipe, with_choices
from bridge.checkpoints.runners import Rebuilt
from bridge.checkpoints.trials import Trials
from bridge.core.questions import TOLERANCE
from bridge.io.source import Source
from bridge.models.inputs import Inputs

N_MODELS = 768
PENALTY = 3.0  # on the squares of the coefficients
NEAR_WEIGHT = 0.3  # of a rival whose result is within a point of the truth, so that mistaking it costs little

Record = dict[str, Any]


def measure(script: zoo.Script, folder: Path) -> Record:
    """Return the signs, the prior and the test result of each recipe, the true one first."""
    graph, model = zoo.graph_of(script), zoo.trained(script, folder)
    parts, results = zoo.parts_of(script, graph), dict[Recipe, tuple[float, float]]()
    runner = Rebuilt(open_checkpoint(Source("model.pt", model.checkpoint), ""), graph, {})

    def observe(recipe: Recipe, logits: torch.Tensor) -> None:
        results[recipe] = zoo.scores(logits.numpy(), graph.labels, parts["test"])

    train, val = (parts[name][graph.labels[parts[name]] >= 0] for name in ("train", "val"))
    inputs = Inputs(graph, torch.device("cpu"), train_rows=parts["train"])
    trials = Trials(runner, inputs, (train, graph.labels[train]), (val, graph.labels[val]), observe)
    search, true = Search(trials, {}, {}, {}), _true_recipe(script, trials, model.logits)
    tried = [("", trials.fit(true))]
    for step in search.steps(trials.fit(true), least_odds=0):
        if step.fit.runs and not any(step.fit.has_outputs_of(other) for _, other in tried):
            tried.append((step.setting, step.fit))
    recipes = [
        {"setting": setting, "recipe": asdict(fit.recipe), "signs": fit.signs}
        | {"prior": search.log_prior(fit.recipe), "result": results[fit.recipe]}
        for setting, fit in tried
    ]
    return {"recipes": recipes, "n_train": len(train), "n_features": graph.n_features, "learned": trials.informative}


def _true_recipe(script: zoo.Script, trials: Trials, logits: np.ndarray) -> Recipe:
    settings = zoo.true_settings(script)
    for start in trials.runner.starts:
        relevant = trials.runner.relevant(with_choices(start, settings))
        recipe = with_choices(start, {name: value for name, value in settings.items() if name in relevant})
        if np.abs(trials.output(recipe).logits.numpy() - logits).max() <= 1e-3 * np.abs(logits).max():
            return recipe
    raise AssertionError(f"No recipe gives the logits of {script}.")


def scripts(n_models: int) -> list[zoo.Script]:
    """To the zoo add what it has too little of: rare twists, graphs with many labels, and other ways to train."""
    twists = [*zoo.RARE_TWISTS, "activation", "activation"] * (n_models // 80)
    many_labels = [
        replace(script, dataset="minesweeper", feature_norm="none", train_share=0, epochs=min(script.epochs, 100))
        for script in map(zoo.random_script, range(20_000, 20_000 + n_models // 8))
        if script.twist not in ("old keys", "direction", "scaling", "own split")
    ]
    return [
        *map(zoo.random_script, range(n_models // 2)),
        *map(_with_habit, [*map(zoo.random_script, range(n_models // 2, n_models)), *many_labels]),
        *(zoo.random_script(seed, twist) for seed, twist in enumerate(twists, start=10_000)),
        # Logits of length 1 look under-trained by most signs, so the regression needs many to learn better.
        *(_with_habit(zoo.random_script(seed, "normalize=True")) for seed in range(30_000, 30_000 + n_models // 12)),
    ]


def _with_habit(script: zoo.Script) -> zoo.Script:
    return replace(script, habit=(*zoo.HABITS, "class weights", "")[script.seed % 7])


def measured(script: zoo.Script, folder: Path) -> Record:
    path = folder / f"{script.seed}.json"
    if not path.exists():
        path.write_text(json.dumps(measure(script, folder)))
    return json.loads(path.read_text())


def comparisons_in(record: Record) -> list[tuple[Comparison, float, float]]:
    """Return the true recipe against each rival, with its prior log-odds and the weight of that comparison."""
    true, *rivals = record["recipes"]
    found = []
    for rival in rivals:
        candidates = (Measured(one["signs"], one["recipe"]["activation"]) for one in (true, rival))
        is_near = np.abs(np.subtract(true["result"], rival["result"])).max() <= TOLERANCE
        comparison = Comparison(*candidates, rival["setting"], record["n_train"], record["n_features"])
        found.append((comparison, true["prior"] - rival["prior"], NEAR_WEIGHT if is_near else 1.0))
    return found


def fit(records: list[Record], collection: str) -> Weights:
    rows = [row for record in records if record["learned"] for row in comparisons_in(record)]
    comparisons, priors, importance = zip(*rows, strict=True)
    names = {name for comparison in comparisons for name in comparison.first.signs}
    signs = sorted(name for name in names if name.split()[0] in COLLECTIONS[collection])
    sizes = np.abs([comparison.differences(signs) for comparison in comparisons])
    context = np.array([comparison.context(signs) for comparison in comparisons])
    units = np.array([np.median(column[column > 0]) for column in sizes.T])
    unfitted = Weights(signs, units, context.mean(axis=0), context.std(axis=0) + 1e-6, np.zeros(0))
    terms = np.array([unfitted.terms(comparison) for comparison in comparisons], dtype=np.float32)

    def objective(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = np.array(priors) + terms @ coefficients.astype(np.float32)
        loss = np.dot(importance, np.logaddexp(0, -log_odds)) + PENALTY / 2 * coefficients @ coefficients
        return loss, PENALTY * coefficients - (importance * expit(-log_odds)).astype(np.float32) @ terms

    return replace(unfitted, coefficients=minimize(objective, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B").x)


def write(weights: dict[str, Weights]) -> None:
    def listed(values: Any) -> list[Any]:
        return values if isinstance(values, list) else [float(f"{value:.4g}") for value in values]

    content = {key: {name: listed(values) for name, values in vars(one).items()} for key, one in weights.items()}
    WEIGHTS_FILE.write_text(json.dumps(content).replace("], ", "],\n") + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", type=int, default=N_MODELS)
    parser.add_argument("--keep", type=Path, help="a folder for the models and their signs, from which a run goes on")
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    with tempfile.TemporaryDirectory() as temporary:
        records = [measured(script, options.keep or Path(temporary)) for script in scripts(options.models)]
    write({collection: fit(records, collection) for collection in COLLECTIONS})
    print(f"Wrote {WEIGHTS_FILE.name}, from {sum(len(record['recipes']) - 1 for record in records):,} comparisons.")


if __name__ == "__main__":
    main()
