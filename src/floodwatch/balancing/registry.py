"""The balancers by name. To add one, write its function, list it here and give it settings."""

GANS = ("gan", "wgan_gp", "pgan", "cgan", "graphgan")
BALANCERS = {
    "none": "floodwatch.balancing.simple.leave_alone",
    "weights": "floodwatch.balancing.simple.weigh",
    "copies": "floodwatch.balancing.simple.copy",
    "smote": "floodwatch.balancing.smote.interpolate",
    **dict.fromkeys(GANS, "floodwatch.balancing.gans.balancer.grow_with_gan"),
}
