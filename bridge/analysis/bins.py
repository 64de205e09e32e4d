"""Moved to features.py."""

from bridge.analysis.features import unused_name as unused_name
