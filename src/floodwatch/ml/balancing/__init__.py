"""Ways to make rare classes count: weights, copies and synthetic rows."""
