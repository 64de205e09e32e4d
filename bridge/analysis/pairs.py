"""Moved to structure.py."""

from bridge.analysis.structure import pair_structure_of as pair_structure_of
