"""Moved to nodes.py."""

from bridge.analysis.features import score_columns as score_columns
from bridge.analysis.nodes import answers as answers
from bridge.analysis.nodes import row_errors as row_errors
