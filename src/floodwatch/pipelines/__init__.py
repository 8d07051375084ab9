"""Kedro wiring: a folder for each pipeline, with its nodes and how they connect."""
