"""Datasets to tables, folds and leak audits."""
