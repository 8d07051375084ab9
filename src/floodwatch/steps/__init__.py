"""The stored steps of a study. Each is built once for its inputs, settings and code."""
