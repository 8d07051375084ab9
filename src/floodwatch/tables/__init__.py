"""Flow tables: their layouts, their labels, and how they are read."""
