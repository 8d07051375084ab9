from dataclasses import fields
from functools import partial

from kedro.pipeline import Node, Pipeline

from floodwatch.config.schema import Settings
from floodwatch.config.sections import EXECUTOR
from floodwatch.pipelines.report import nodes
from floodwatch.pipelines.wiring import TRIAL_SETTINGS, inputs
from floodwatch.study.planning.choices import NAMED_MODELS, TRAINING_PIPELINES

RETRAINING = "retraining"  # The tag of the nodes that `--pipeline=report` leaves out.
# What a recommendation is made from.
EVIDENCE = ("tables", "audits", "trials", "matches", "timings")
RECOMMENDING = ("recommend", "energy")


def create_pipeline() -> Pipeline:
    node = partial(Node, namespace="report", tags="evaluation")
    trained = [f"{name}_trials" for name in (*TRAINING_PIPELINES, NAMED_MODELS, "stored")]
    retraining = ("own_models", "device", *EXECUTOR)
    portable = tuple(field.name for field in fields(Settings) if field.name not in EXECUTOR)
    measured = ("robustness_tests", "qualities", "curves", "controls", "run_settings")
    shown = (
        "export.false_alarm_rate",
        "balancer.growth",
        "split",
        "pipeline",
        "paper",
        "predictions",
    )
    return Pipeline(
        [
            node(
                nodes.collect_trials,
                inputs("tables", *trained, params=TRIAL_SETTINGS),
                ["trials", "matches"],
                name="collect_trials",
            ),
            node(
                nodes.time_inference,
                inputs("trials", params=EXECUTOR),
                "timings",
                name="time_inference",
            ),
            node(
                nodes.test_robustness,
                inputs(
                    "trials",
                    "second_tables",
                    params=("data", "datasets", "export.false_alarm_rate", *EXECUTOR),
                ),
                "robustness_tests",
                name="test_robustness",
            ),
            node(
                nodes.judge_synthetic_rows,
                inputs("trials", params=EXECUTOR),
                "qualities",
                name="judge_synthetic_rows",
            ),
            node(
                nodes.trace_learning_curves,
                inputs("matches", params=("learning_curves", *retraining)),
                "curves",
                name="trace_learning_curves",
                tags=["evaluation", RETRAINING],
            ),
            node(
                nodes.run_controls,
                inputs(*EVIDENCE, params=("split", *RECOMMENDING, *retraining)),
                "controls",
                name="run_controls",
                tags=["evaluation", RETRAINING],
            ),
            node(
                nodes.record_settings,
                inputs("trials", params=portable),
                "run_settings",
                name="record_settings",
            ),
            node(
                nodes.write_report,
                inputs(*EVIDENCE, *measured, params=(*RECOMMENDING, *shown)),
                ["results", "report", "score_figure", "reported_trials"],
                name="write_report",
                tags="publishing",
            ),
        ]
    )
