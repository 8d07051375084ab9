"""Find DDoS attacks in IoT traffic, with scores that are free of leaks."""

__version__ = "0.1.0"
