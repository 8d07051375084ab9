"""Five GANs that make rows of rare classes, on one training loop."""
