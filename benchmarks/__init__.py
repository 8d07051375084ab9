"""floodwatch beside its peers, in one run. Use a quiet machine."""
