from kedro.pipeline import Node, Pipeline

from floodwatch.config.model_registry import MODELS
from floodwatch.config.sections import EXECUTOR
from floodwatch.pipelines.training import nodes
from floodwatch.pipelines.wiring import bound, inputs
from floodwatch.study.planning.choices import NAMED_MODELS

ANY_MODEL = ("model", "own_models")


def create_pipeline(pipeline: str) -> Pipeline:
    """A namespace for each of the pipeline's models, and one for the user's own."""
    models = [name for name, entry in MODELS.items() if entry.pipeline == pipeline]
    trainers = [
        training_node(pipeline, name, f"{name}_trials", (f"model.{name}",)) for name in models
    ]
    trainers.append(
        training_node(pipeline, "own_models", f"{pipeline}.own_trials", ("own_models",))
    )
    return Pipeline([*preparing_nodes(pipeline), *trainers, joining_node(pipeline, trainers)])


def create_named_models_pipeline() -> Pipeline:
    """What `export` trains first: the models that `models` or `export.model` names."""
    trainer = training_node(NAMED_MODELS, "models", f"{NAMED_MODELS}_trials", ANY_MODEL)
    return Pipeline([*preparing_nodes(NAMED_MODELS), trainer])


def preparing_nodes(pipeline: str) -> list[Node]:
    cheap = ("balancer.growth", "balancer.weights", "balancer.smote")
    return [
        Node(
            bound(nodes.select_columns, pipeline),
            inputs("plan", "audits", params=("selector", *EXECUTOR)),
            f"{pipeline}.selections",
            name="select_columns",
            namespace=pipeline,
            tags="selection",
        ),
        Node(
            bound(nodes.balance_classes, pipeline),
            inputs("plan", "audits", params=(*cheap, *EXECUTOR)),
            f"{pipeline}.balances",
            name="balance_classes",
            namespace=pipeline,
            tags="balancing",
        ),
    ]


def training_node(
    pipeline: str,
    name: str,
    output: str,
    sections: tuple[str, ...],
    gan: str | None = None,
) -> Node:
    """A node that trains the models in `sections`, on a GAN's rows or with the cheap balancers."""
    jobs_of = bound(nodes.trial_jobs, pipeline, [gan] if gan else nodes.CHEAP_BALANCERS)
    function = bound(nodes.train, name, jobs_of, jobs_of=jobs_of)
    wiring = inputs(
        "plan",
        selections=f"{pipeline}.selections",
        balances=f"{pipeline}.{gan}.rows" if gan else f"{pipeline}.balances",
        params=(*sections, "features.max_categories", "device", *EXECUTOR),
    )
    return Node(
        function,
        wiring,
        output,
        name=f"evaluate_{gan}" if gan else f"train_{name}",
        namespace=f"{pipeline}.{name}",
        tags="training",
    )


def joining_node(pipeline: str, trainers: list[Node]) -> Node:
    lists = [node.outputs[0] for node in trainers]
    return Node(
        nodes.join_trials,
        lists,
        f"{pipeline}_trials",
        name="join_trials",
        namespace=pipeline,
        tags="training",
    )
