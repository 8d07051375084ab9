"""Which trials a run is asked for, and what they will cost."""
