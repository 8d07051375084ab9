"""Packets: where they come from, how they are decoded, and their window features."""
