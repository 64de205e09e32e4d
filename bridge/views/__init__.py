"""Figures, tables and the report. Finished numbers go in."""
