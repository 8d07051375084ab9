"""The stored steps of a study, and the handles that load them."""
