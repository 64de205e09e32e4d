"""One record for each idea. Only NumPy is imported."""

from bridge.core.dataset import Dataset, TableUse
from bridge.core.errors import (
    AmbiguousError,
    DamagedError,
    Diagnostic,
    InputError,
    MismatchError,
    MissingError,
    TooLargeError,
    UnavailableError,
    UnsupportedError,
)
from bridge.core.graph import EdgeTable, EdgeType, Graph, NodeTable
from bridge.core.graph_types import GraphTypes
from bridge.core.predictions import Origin, Predictions
from bridge.core.predictor import Predictor
from bridge.core.questions import Candidate, Option, Question
from bridge.core.run import Run
from bridge.core.scores import Scores
from bridge.core.splits import NO_ROWS, SPLITS, Parts, Split
from bridge.core.targets import Targets
from bridge.core.task import Level, TargetKind, Task
from bridge.core.text import counted, some
from bridge.core.validation import UNLABELLED
