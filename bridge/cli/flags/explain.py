"""The flags that say what to explain, and what to change."""

from argparse import ArgumentParser


def add_explain_flags(command: ArgumentParser) -> None:
    item = command.add_mutually_exclusive_group(required=True).add_argument
    item("--node", nargs="+", action="extend", metavar="N", help="the ids of nodes")
    item(
        "--pair",
        nargs="+",
        action="extend",
        metavar="A,B",
        help="pairs of nodes that the model scores; A,B#2 is the second row of one that recurs",
    )
    item("--graph", nargs="+", action="extend", metavar="G", help="graphs of a set, from 0")
    command.set_defaults(device="auto")
    add = command.add_argument
    add("--top", type=int, default=5, metavar="K", help="how many edges and features, for and against; default: 5")
    add("--target", metavar="NAME", help="the class, label or target to explain; default: the predicted class")
    add("--threshold", metavar="T|RULE", help="for two classes, as for evaluate")
    add("--json", action="store_true", help="print one JSON object")
    add = command.add_argument_group("what if", "Changes can be repeated, and are made together.").add_argument
    add("--flip", action="store_true", help="look for the fewest edges whose removal changes the prediction")
    add("--remove-edge", action="append", default=[], metavar="A,B")
    add("--add-edge", action="append", default=[], metavar="A,B")
    add("--added-relation", default="", metavar="NAME", help="of the added edges, where several could join their nodes")
    add("--one-way", action="store_true", help="leave the reverse of a removed or added edge as it is")
    add("--drop-node", action="append", default=[], metavar="N", help="remove all its edges")
    add("--set-feature", action="append", default=[], metavar="[N:]NAME=VALUE", help="by default, of the node itself")
