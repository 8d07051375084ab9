"""Budgets at which every model, selector and balancer finishes in a moment."""

CHANGES = {
    **{
        f"model.{name}": {"trees": 12}
        for name in ("bagdt", "compact_bagdt", "adaboost", "rusboost")
    },
    "model.boosted_trees": {"rounds": 15},
    **{
        f"model.{name}": {"epochs": 4, "rate": 0.02}
        for name in ("cnn", "cnn_tcn", "transformer", "mlp")
    },
    "model.dnn": {"epochs": 4},
    "model.logistic": {"epochs": 10},
    **{
        f"balancer.{name}": {"epochs": 2, "steps_per_epoch": 3}
        for name in ("gan", "wgan_gp", "pgan", "cgan", "graphgan")
    },
    "selector.pso": {"particles": 12, "iterations": 4},
}
SMALL = ",".join(
    f"{path}.{key}={value}" for path, changes in CHANGES.items() for key, value in changes.items()
)
