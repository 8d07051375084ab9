"""Budgets at which every model, selector and balancer finishes in a moment."""

CHANGES = {
    **{
        f"model.{name}": {"trees": 12}
        for name in ("bagdt", "compact_bagdt", "adaboost", "rusboost")
    },
    "model.boosted_trees": {"rounds": 15},
    "selector.pso": {"particles": 12, "iterations": 4},
}
SMALL = ",".join(
    f"{path}.{key}={value}" for path, own in CHANGES.items() for key, value in own.items()
)
