"""A model's layers, its recipe or plan, and the recipes that it might have had."""

from typing import Any

import pandas as pd

from bridge.checkpoints.recipe import SETTINGS, spelled
from bridge.core import Predictions
from bridge.core.questions import JUDGED_METRICS
from bridge.evaluation.expectations import CHOSEN
from bridge.evaluation.unsettled import OPEN, agreed_model
from bridge.metrics.by_split import class_metrics
from bridge.training import options
from bridge.views.tables.run_tables import metric_title

SOURCE_WORDS = {
    "user": "your choice",
    "checkpoint": "the checkpoint",
    "inferred": "inferred from train and val",
    "convention": "convention",
    CHOSEN: "chosen by your figure",
    OPEN: "the readings differ",
}


def layer_table(run: Predictions) -> pd.DataFrame:
    layers = (agreed_model(run) or {}).get("layers", [])
    table = pd.DataFrame({key: _or_open(value) for key, value in layer.items()} for layer in layers)
    return table.rename(columns=str.capitalize).rename(columns={"Name": "Layer", "Activation": "Then"})


def settings_title(run: Predictions) -> str:
    """A model that was trained here has a plan, and one that was rebuilt from its weights a recipe."""
    return "Plan" if "plan" in (run.origin.model or {}) else "Recipe"


def recipe_table(run: Predictions) -> pd.DataFrame:
    """List the settings of the recipe, or of the plan."""
    model = agreed_model(run) or {}
    if "plan" in model:
        return pd.DataFrame([_config_row(*item) for item in model["plan"].items()], columns=["Setting", "Value"])
    rows = [
        (SETTINGS[name].title, spelled(_or_open(value)).replace(",", ", "), SOURCE_WORDS[model["sources"][name]])
        for name, value in model.get("recipe", {}).items()
    ]
    return pd.DataFrame(rows, columns=["Setting", "Value", "From"])


def titled_tables(run: Predictions) -> dict[str, pd.DataFrame]:
    """Return the layers and the settings by their titles, as far as they are known."""
    tables = {"Layers": layer_table(run), settings_title(run): recipe_table(run)}
    return {title: table for title, table in tables.items() if not table.empty}


def _or_open(value: object) -> object:
    return OPEN if value is None else value


def _config_row(name: str, value: object) -> tuple[str, str]:
    option = options.OPTIONS.get(name)  # a saved run may come from another version
    text = {True: "yes", False: "no"}[value] if isinstance(value, bool) else options.spelled(value).replace(",", ", ")
    return (option.title, option.choices.get(text, text)) if option else (name, text)


def changes_in(alternative: dict[str, Any], model: dict[str, Any]) -> dict[str, Any]:
    """Return the settings in which an alternative differs from the recipe that was run."""
    others = {name: value for name, value in alternative["recipe"].items() if model["recipe"].get(name, value) != value}
    return {alternative["setting"]: alternative["value"], **others}


def alternative_table(run: Predictions) -> pd.DataFrame:
    """List the recipe that was run, and then each rival."""
    split, model = run.main_split, run.origin.model or {}
    own = model | {metric: class_metrics(run)[split].at(0.5).value(metric) for metric in JUDGED_METRICS}
    rows = []
    for rival in (own, *model.get("alternatives", [])):
        row = {"Change": "None: as it was run", "Plausible": ""}
        if rival is not own:
            changes = [f"{SETTINGS[name].title}: {spelled(value)}" for name, value in changes_in(rival, model).items()]
            row = {"Change": "; ".join(changes), "Plausible": spelled(rival["plausible"])}
        losses = {"Train loss": rival.get("train_loss"), "Val loss": rival.get("val_loss")}
        rows.append(row | losses | {metric_title(split, metric): rival[metric] for metric in JUDGED_METRICS})
    return pd.DataFrame(rows)
