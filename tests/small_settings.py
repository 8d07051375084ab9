"""Budgets at which every model, selector and balancer finishes in a moment."""

CHANGES = {
    "model.bagdt": {"trees": 12},
}
SMALL = ",".join(
    f"{path}.{key}={value}" for path, own in CHANGES.items() for key, value in own.items()
)
