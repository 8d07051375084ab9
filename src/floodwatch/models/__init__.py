"""Classifiers behind one interface."""
