"""Each GAN makes rows of the rare classes, and models are tried on them beside the cheap balancers."""
