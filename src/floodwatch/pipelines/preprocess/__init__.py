"""Datasets to tables, folds, audits, selected columns and balanced rows."""
