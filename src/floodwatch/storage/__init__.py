"""The artifact store: immutable folders named by a fingerprint of what made them."""
