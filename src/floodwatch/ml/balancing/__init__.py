"""Ways to make rare classes count: weights, copies and made rows."""
