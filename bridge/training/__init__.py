"""Train and evaluate models from Python. torch is imported only when a name that needs it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bridge.core.task import get_metric_type
    from bridge.metrics.evaluate import evaluate_metrics
    from bridge.training.curves import TrainingResult
    from bridge.training.own_model import evaluate_model, train

__all__ = ["TrainingResult", "evaluate_metrics", "evaluate_model", "get_metric_type", "train"]
_HOMES = {
    "TrainingResult": "bridge.training.curves",
    "evaluate_metrics": "bridge.metrics.evaluate",
    "evaluate_model": "bridge.training.own_model",
    "get_metric_type": "bridge.core.task",
    "train": "bridge.training.own_model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
