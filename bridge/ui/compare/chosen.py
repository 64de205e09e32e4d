"""The runs that the sidebar gives to a view."""

from dataclasses import dataclass, field

from bridge.core import Predictions
from bridge.evaluation.results import Results
from bridge.ui.compare.answers import Answers

SIDE_BY_SIDE, ACROSS_SPLITS, OVER_EPOCHS = "Side by side", "Across splits", "Over epochs"


@dataclass(frozen=True)
class Chosen:
    runs: dict[str, Results] = field(default_factory=dict)  # each under a name of its own
    ids: dict[str, str] = field(default_factory=dict)  # of the saved ones, by that name. Links hold these.
    answers: dict[str, Answers] = field(default_factory=dict)  # of the files, by that name; a model's files share one
    all_answers: tuple[Answers, ...] = ()  # also of files that failed, since an answer may be the cause
    missing_epochs: tuple[str, ...] = ()  # saved runs of the same training that cannot go on its curve

    @property
    def predictions(self) -> dict[str, Predictions]:
        return {name: results.run for name, results in self.runs.items()}
