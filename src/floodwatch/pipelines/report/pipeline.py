from kedro.pipeline import Node, Pipeline

from floodwatch.balancing.registry import GANS
from floodwatch.models.registry import MODELS, OWN
from floodwatch.pipelines.report import nodes
from floodwatch.reporting.results import results_table


def create_pipeline() -> Pipeline:
    trials = [f"{model}_trials" for model in (*MODELS, OWN, *GANS, "baseline")]
    found = [
        "settings",
        "tables",
        "audits",
        "trials",
        "other_trials",
        "timings",
        "challenges",
        "controls",
        "curves",
        "qualities",
    ]
    return Pipeline(
        [
            Node(
                nodes.collect_trials,
                ["tables", "settings", *trials],
                ["trials", "other_trials"],
                name="collect_trials",
            ),
            Node(
                nodes.time_inference,
                ["store", "trials", "settings"],
                "timings",
                name="time_inference",
            ),
            Node(
                nodes.challenge_trials,
                ["store", "trials", "second_tables", "settings"],
                "challenges",
                name="challenge_trials",
            ),
            Node(
                nodes.trace_learning_curves,
                ["store", "tables", "trials", "other_trials", "settings", "work"],
                "curves",
                name="trace_learning_curves",
            ),
            Node(
                nodes.run_controls,
                [
                    "store",
                    "settings",
                    "work",
                    "tables",
                    "audits",
                    "trials",
                    "other_trials",
                    "timings",
                ],
                "controls",
                name="run_controls",
            ),
            Node(
                nodes.judge_made_rows,
                ["store", "trials", "settings"],
                "qualities",
                name="judge_made_rows",
            ),
            Node(
                nodes.gather_findings,
                [*found, *(f"{gan}_generators" for gan in GANS)],
                "findings",
                name="gather_findings",
            ),
            Node(results_table, "findings", "results", name="tabulate_results"),
            Node(
                nodes.write_report,
                ["store", "findings"],
                ["report", "score_figure", "reported_trials"],
                name="write_report",
            ),
        ]
    )
