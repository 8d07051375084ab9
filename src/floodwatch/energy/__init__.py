"""What work costs in time and joules."""
