"""From packets to incidents."""
