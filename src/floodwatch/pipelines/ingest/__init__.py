"""Files, or simulated traffic, to typed Parquet."""
