"""Saved runs, cached demos, background trainings and sweeps."""
