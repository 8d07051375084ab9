"""A node for each model. The training pipelines differ only in which models they hold."""
