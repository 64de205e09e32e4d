"""What is still open about a result: the questions to ask, and the readings that their answers choose among."""

from dataclasses import dataclass
from typing import Any

from bridge.core.predictor import Predictor
from bridge.core.scores import Scores

TOLERANCE = 0.01  # results that differ by no more than this point count as one
JUDGED_METRICS = ("accuracy", "roc_auc")  # on the main split, these decide whether readings agree
SPLIT = "split"  # the setting of the question about the split; the others are a recipe's
OWN_SPLIT = "own"  # the answer that the split is in a file of the user's; the others are the dataset's indices


@dataclass(frozen=True)
class Option:
    """One answer to a question."""

    value: str  # as it is typed after --set SETTING=, or a split's index
    label: str  # in the user's words
    flag: str  # gives this answer on the command line
    dataset: str | None = None  # the answer is this other dataset, and no value of the setting


@dataclass(frozen=True)
class Question:
    setting: str
    text: str  # "Did your script add self-loops?"
    look_for: str  # where the script shows the answer
    options: tuple[Option, ...]  # the likeliest first
    is_open_ended: bool = False  # some answers have no reading, so no range is known

    @property
    def with_flags(self) -> str:
        return f"{self.text} Answer with {' or '.join(option.flag for option in self.options)}."

    @property
    def leaves_no_range(self) -> bool:
        return self.setting == SPLIT or self.is_open_ended


@dataclass(frozen=True, eq=False)
class Candidate:
    """One plausible model behind a checkpoint's weights, with its outputs."""

    settings: dict[str, str]  # as typed, for each setting on which the plausible readings differ
    description: str  # the same in the user's words, such as "no self-loops, ELU"
    scores: Scores
    model: dict[str, Any]  # as `Origin.model`
    predictor: Predictor | None = None
    threshold: float | None = None  # that a rule chose on this reading's val
