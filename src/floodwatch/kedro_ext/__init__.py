"""What adapts Kedro to a study: datasets, hooks and the settings loader."""
