"""The flags that ask for further analyses of a result."""

from argparse import ArgumentParser


def share(text: str) -> float:
    """One above 1 is in percent, as it is after --min."""
    number = float(text.removesuffix("%"))
    return number / 100 if text.endswith("%") or number > 1 else number


def add_audit_flags(command: ArgumentParser) -> None:
    add = command.add_argument_group("further analyses").add_argument
    add("--baselines", action="store_true", help="compare with the majority, features alone and label propagation")
    add("--robustness", action="store_true", help="run the model again with edges dropped or rewired, features masked")
    add("--coverage", type=share, metavar="0.9", help="calibrate prediction sets on val, to cover this share")
    add("--coverage-by-class", action="store_true", help="promise that coverage for each class")
    add("--save-sets", metavar="FILE.csv", help="write each row's prediction set")
    add("--hand-over", type=share, metavar="0.95", help="find on val the confidence from which accuracy is this high")
    add("--save-label-errors", metavar="FILE.csv", help="write the labels, the most doubtful first")
