"""Evaluate graph neural networks. The public names are listed in docs/api.md; all others are private."""

from bridge.core import InputError
from bridge.io.predictions.writer import export

__all__ = ["InputError", "export"]
