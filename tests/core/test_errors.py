"""Every message that names a flag and a control can be shown with only one of them, or neither."""

import ast
import re
from pathlib import Path

from bridge.core.errors import for_a_reader, for_the_page
from bridge.io.missing import MISSING_CONTROL
from bridge.io.predictions.task_doubts import TASK_HINT

ROOT = Path(__file__).parents[2]


def texts_in(node):
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "--x" for part in node.values)
    elif isinstance(node, ast.Constant):
        yield str(node.value)
    else:
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


def test_both_ways_to_each_cure_can_be_left_out():
    trees = [ast.parse(path.read_text()) for path in ROOT.glob("bridge/*/*.py") if path.parent.name != "ui"]
    texts = [text for tree in trees for text in texts_in(tree) if text not in (TASK_HINT, MISSING_CONTROL)]
    texts += [f"Choose ({TASK_HINT}).", f"List them (--missing, {MISSING_CONTROL})."]
    cures = [text for text in texts if re.search(r"on the page|, or the \w+ page", text)]
    assert len(cures) > 40
    for text in cures:
        assert not re.search(r"on the page|\(--(?!model|x\))|\(bridge-eval", for_the_page(text)), text
        assert not re.search(r"\bpage\b|sidebar", for_a_reader(text)), text
