"""Kedro wiring: a folder per pipeline, and the hooks and datasets that they share."""
