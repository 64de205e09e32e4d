"""Finished numbers in, a plotly Figure out."""
