"""Bytes to tables and arrays, safely and within limits, and what each column of them is."""
