"""Word a diagnostic for the pages, where a control stands for each flag."""

from collections.abc import Mapping

from bridge.core import Diagnostic
from bridge.training.options import OPTIONS, flag_of

Controls = Mapping[str, str]  # for each flag or command, the labels that lead to its control

_COLUMNS = "Columns in the sidebar"
_COLUMN_FLAGS = "--scores --kind --labels --targets --ids --level --groups --time --split-column --split-values"
_GRAPH_FLAGS = (
    "--edges --node-type --relation --ignore-types --dataset-labels --dataset-features --dataset-ids --dataset-ends "
    "--dataset-weights --dataset-time --dataset-groups --dataset-types --dataset-missing --dataset-file"
)
_DATA_CONTROLS = {
    "--dataset": "Dataset in the sidebar",
    **dict.fromkeys(_GRAPH_FLAGS.split(), "Files and columns in the sidebar"),
}
CONTROLS: Controls = {
    **_DATA_CONTROLS,
    **dict.fromkeys(_COLUMN_FLAGS.split(), _COLUMNS),
    "--task": f"Task under {_COLUMNS}",
    "--pairs": f"Pair columns under {_COLUMNS}",
    "--class-names": f"Class names under {_COLUMNS}",
    "--missing": f"Missing labels under {_COLUMNS}",
    "--sheet": "Sheet in the sidebar",
    "--splits": "Your own split in the sidebar",
    "--split-index": "Split in the sidebar",
    "--split-seed": "Split in the sidebar",
    "--split-by": "Split in the sidebar",
    "--split-at": "Split in the sidebar",
    **dict.fromkeys(
        ["--set", "--heads", "--link-decoder", "--pooling", "--weights-key", "--relation-map", "--missing-features"],
        "Recipe in the sidebar",
    ),
    "--recipe": "Recipe file under Recipe in the sidebar",
    "--expect": "My script printed this test accuracy in the sidebar",
    "--metric": "Headline metric",
    "--digits": "Decimals",
    "--threshold": "Threshold under How sure",
    "--coverage": "Coverage under How sure",
    "--coverage-by-class": "For each class under How sure",
    "--hand-over": "Accuracy needed under How sure",
    "--added-relation": "Relation of the new edge",
    "--script": "bridge-eval serve --script",
    "-- ARGUMENTS": "start the server again with them, after --",
    "--model": "bridge-eval serve --model",  # no visitor can bring code
    "bridge-eval evaluate": "the Evaluate page",
    "bridge-eval score": "the Score page",
    "bridge-eval train": "the Train page",
}
# The Compare page has no recipe of its own.
COMPARE_CONTROLS: Controls = {
    flag: way.replace("Recipe in the sidebar", "Recipe on the Evaluate page") for flag, way in CONTROLS.items()
}
# On the Train page, some of the same flags stand for other controls.
TRAINING_CONTROLS: Controls = _DATA_CONTROLS | {
    flag_of(name): f"{option.title} in the sidebar" for name, option in OPTIONS.items()
}


def control_for(option: str, controls: Controls) -> str | None:
    flag = option.split()[0].partition("=")[0]
    return controls.get(option) or controls.get(flag) or controls.get(flag.replace("--no-", "--"))


def on_the_page(diagnostic: Diagnostic, controls: Controls = CONTROLS) -> str:
    """An option that has no control is left out, and so is a control that lies under another one that is named.

    >>> on_the_page(Diagnostic("ambiguous", "These may be pairs.", "Say so.", ["--level edge", "--pairs A,B"]))
    'These may be pairs. Say so (Columns in the sidebar).'
    """
    ways = dict.fromkeys(filter(None, (control_for(option, controls) for option in diagnostic.options)))
    return diagnostic.worded([way for way in ways if way.partition(" under ")[2] not in ways])
