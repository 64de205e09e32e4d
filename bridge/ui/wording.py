"""Word a diagnostic for the pages, where a control stands for each flag."""

from bridge.core import Diagnostic

_COLUMN_FLAGS = "scores labels targets ids task level pairs groups split-column split-values kind missing"
_CONTROLS = {
    **{f"--{flag}": "Columns in the sidebar" for flag in _COLUMN_FLAGS.split()},
    **dict.fromkeys(("--splits", "--split-index", "--split-seed"), "Split in the sidebar"),
    "--class-names": "Class names in the sidebar",
    "--sheet": "Sheet in the sidebar",
    "--dataset": "Dataset in the sidebar",
    "--set": "Recipe in the sidebar",
    "bridge-eval score": "the Score page",
    "bridge-eval train": "the Train page",
}


def on_the_page(diagnostic: Diagnostic) -> str:
    """An option that has no control is left out.

    >>> on_the_page(Diagnostic("ambiguous", "These may be pairs.", "Say so.", ["--level edge", "--pairs A,B"]))
    'These may be pairs. Say so (Columns in the sidebar).'
    """
    names = (option if option in _CONTROLS else option.split()[0].partition("=")[0] for option in diagnostic.options)
    return diagnostic.worded(list(dict.fromkeys(_CONTROLS[name] for name in names if name in _CONTROLS)))
