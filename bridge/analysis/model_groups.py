"""Moved to across_splits.py."""

from bridge.analysis.across_splits import Selection as Selection
from bridge.analysis.across_splits import select_runs as select_runs
