"""Ways to choose the columns that a model sees."""
