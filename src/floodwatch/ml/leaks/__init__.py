"""Tests that find a second label, a counter or a clock, whatever the column is called."""
