"""A trained model as a detector: its folder, its alerts, and its exports."""
