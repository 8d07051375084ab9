from kedro.pipeline import Node, Pipeline

from floodwatch.balancing.registry import GANS
from floodwatch.pipelines.gan_augment.nodes import (
    baselines,
    evaluate_gan,
    export_augmented,
    train_gan,
)
from floodwatch.pipelines.training.pipeline import for_member


def create_pipeline() -> Pipeline:
    nodes = [
        Node(
            baselines,
            ["store", "selections", "balances", "settings", "work"],
            "baseline_trials",
            name="baselines",
        ),
        Node(
            export_augmented,
            ["store", "settings", *(f"{gan}_rows" for gan in GANS)],
            ["augmented_tables", "augmented_files"],
            name="export_augmented",
        ),
    ]
    for gan in GANS:
        made = [f"{gan}_generators", f"{gan}_rows"]
        judged = ["store", "selections", f"{gan}_rows", "settings", "work"]
        nodes += [
            Node(
                for_member(train_gan, gan),
                ["store", "audits", "settings", "work"],
                made,
                name=f"train_{gan}",
            ),
            Node(for_member(evaluate_gan, gan), judged, f"{gan}_trials", name=f"evaluate_{gan}"),
        ]
    return Pipeline(nodes)
