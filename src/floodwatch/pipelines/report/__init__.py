"""Trials to timings, the result table and the page."""
