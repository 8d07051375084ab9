"""What is measured of finished trials, and which of them a report shows."""
