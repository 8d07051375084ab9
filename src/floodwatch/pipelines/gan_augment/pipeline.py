from functools import partial

from kedro.pipeline import Node, Pipeline

from floodwatch.config.sections import EXECUTOR
from floodwatch.ml.balancing.registry import GANS
from floodwatch.pipelines.gan_augment import nodes
from floodwatch.pipelines.training.pipeline import (
    ANY_MODEL,
    joining_node,
    preparing_nodes,
    training_node,
)
from floodwatch.pipelines.wiring import bound, inputs
from floodwatch.study.planning.choices import GAN_PIPELINE


def create_pipeline() -> Pipeline:
    trainers = [training_node(GAN_PIPELINE, "baselines", "baseline_trials", ANY_MODEL)]
    trainers += [training_node(GAN_PIPELINE, gan, f"{gan}_trials", ANY_MODEL, gan) for gan in GANS]
    export = Node(
        nodes.export_augmented,
        f"{GAN_PIPELINE}_trials",
        ["augmented_tables", "augmented_files"],
        name="export_augmented",
        namespace=GAN_PIPELINE,
        tags="gan",
    )
    generating = (node for gan in GANS for node in _generating_nodes(gan))
    return Pipeline(
        [
            *preparing_nodes(GAN_PIPELINE),
            *generating,
            *trainers,
            joining_node(GAN_PIPELINE, trainers),
            export,
        ]
    )


def _generating_nodes(gan: str) -> list[Node]:
    namespace = f"{GAN_PIPELINE}.{gan}"
    node = partial(Node, namespace=namespace, tags="gan")
    params = (f"balancer.{gan}", "balancer.growth", "device", *EXECUTOR)
    return [
        node(
            bound(nodes.train_generators, gan, jobs_of=bound(nodes.generator_stacks, gan)),
            inputs("plan", "audits", params=params),
            f"{namespace}.generators",
            name=f"train_{gan}",
        ),
        node(
            bound(nodes.generate_rows, gan),
            inputs("plan", generators=f"{namespace}.generators", params=params),
            f"{namespace}.rows",
            name=f"generate_with_{gan}",
        ),
    ]
