"""Column selection, balancing and trials."""
