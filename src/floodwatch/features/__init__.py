"""Columns: cleaning, the leak audit, selection, and encoding for a model."""
