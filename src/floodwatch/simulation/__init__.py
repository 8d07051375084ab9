"""Simulated traffic. It makes packet records in memory, and never sends one."""
