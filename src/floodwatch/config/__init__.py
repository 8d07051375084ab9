"""Typed settings, and where their defaults live."""
