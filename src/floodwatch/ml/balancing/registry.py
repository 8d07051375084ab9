"""The balancers by name. To add one, write its function, list it here and give it settings."""

GANS = ("gan", "wgan_gp", "pgan", "cgan", "graphgan")
BALANCERS = {
    "none": "floodwatch.ml.balancing.simple.leave_alone",
    "weights": "floodwatch.ml.balancing.simple.weigh",
    "copies": "floodwatch.ml.balancing.simple.copy",
    "smote": "floodwatch.ml.balancing.smote.interpolate",
    **dict.fromkeys(GANS, "floodwatch.ml.balancing.gans.balancer.grow_with_gan"),
}
