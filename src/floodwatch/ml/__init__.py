"""Machine learning on plain rows: leak tests, selection, balancing, models, scores and statistics."""
