"""`floodwatch plan`: run the nodes up to `plan_trials`, and save none of their outputs."""

from typing import Any

from kedro.framework.project import pipelines

from floodwatch.errors import UserError, suggest
from floodwatch.kedro_ext.catalog import open_catalog, settings_in, training_pipelines_in
from floodwatch.study.planning.choices import check_names, check_served
from floodwatch.study.planning.plan import describe_plan, rows_of_pipelines
from floodwatch.study.session import executor_of, working_in


def plan_run(pipeline: str, environment: str | None, params: str) -> str:
    catalog = open_catalog(environment, params)
    trainings = {name: training_pipelines_in(nodes) for name, nodes in pipelines.items()}
    if not trainings.get(pipeline):
        choices = [name for name in trainings if trainings[name]]
        raise UserError(f"--pipeline: {pipeline!r} trains nothing. {suggest(pipeline, choices)}")
    settings = settings_in(catalog)
    check_names(settings)
    check_served(settings, trainings[pipeline])
    outputs: dict[str, Any] = {}
    with working_in(catalog.load("store"), settings):
        for node in pipelines[pipeline].to_outputs("plan").nodes:
            outputs |= node.run(
                {
                    name: outputs[name] if name in outputs else catalog.load(name)
                    for name in node.inputs
                }
            )
    return describe_plan(
        rows_of_pipelines(outputs["plan"], trainings[pipeline]), executor_of(settings)
    )
