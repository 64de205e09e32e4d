"""The plans that ship for named datasets. Each was chosen on val alone, and benchmarks/training.py measures it."""

from dataclasses import replace

from bridge.training.options import TrainConfig

_CITATIONS = TrainConfig(
    features=("row-normalise",), dropout=0.5, input_dropout=0.5, weight_decay=5e-4, epochs=300, patience=100
)
_HETEROPHILOUS = TrainConfig(skips=True, norm="layer")
_GRAPHS = TrainConfig(task="graph", depth=3, norm="batch", epochs=100, lr=0.003)

PRESETS: dict[tuple[str, str], TrainConfig] = {
    ("cora", "node"): _CITATIONS,
    ("citeseer", "node"): replace(_CITATIONS, input_dropout=0.0, epochs=200, patience=50),
    ("minesweeper", "node"): replace(
        _HETEROPHILOUS, model="sage", depth=10, width=32, dropout=0.1, epochs=600, patience=100
    ),
    ("tolokers", "node"): replace(_HETEROPHILOUS, features=("degree", "standardise"), depth=3, epochs=250, patience=60),
    ("cora", "link"): TrainConfig(task="link", features=("row-normalise",), depth=1, head="dot", dropout=0.0),
    ("mutag", "graph"): replace(_GRAPHS, model="gin", dropout=0.0, pooling="mean", best_by="loss"),
    ("enzymes", "graph"): replace(
        _GRAPHS, features=("standardise",), model="sage", skips=True, pooling="diffpool", patience=0
    ),
}
