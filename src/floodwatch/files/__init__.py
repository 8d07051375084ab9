"""Whole-or-nothing writes, on a local disk or any fsspec filesystem."""
