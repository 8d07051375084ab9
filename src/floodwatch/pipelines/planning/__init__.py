"""The one node that decides which trials are run."""
