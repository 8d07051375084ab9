"""The recommended model, or a named one, to a detector folder."""
