"""Packets: their records, their window features, and a simulator that makes them."""
