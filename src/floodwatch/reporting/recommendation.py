"""Which model to deploy. It is chosen on validation rows; test rows only describe it."""

from dataclasses import dataclass, field

import pandas as pd

from floodwatch.config.schema import Recommend
from floodwatch.evaluation.statistics import SIGNIFICANCE, holm
from floodwatch.reporting.comparisons import compare
from floodwatch.reporting.findings import Findings
from floodwatch.storage.store import Artifact

_SAME_COST = 1.25  # Timings wander, so costs within this factor count as equal.
# Each limit's setting, and the column of the results that it holds to.
LIMITS = {
    "max_false_positive_rate": "validation_false_positive_rate",
    "max_bytes": "model_bytes",
    "max_microseconds": "single_row_microseconds",
    "max_joules_per_million_rows": "joules_per_million_rows",
}
COSTS = {
    "joules": "joules_per_million_rows",
    "bytes": "model_bytes",
    "delay": "single_row_microseconds",
}


@dataclass(frozen=True)
class Recommendation:
    figures: pd.DataFrame  # Of each candidate, the best on validation rows first.
    chosen: str | None = None
    leader: str | None = None  # The best that fits the limits.
    runner_up: str | None = None
    cost: str = ""  # What "cheaper" went by.
    broken: dict[str, list[str]] = field(
        default_factory=dict
    )  # Candidate to the limits that it breaks.


def recommend(table: Artifact, findings: Findings, results: pd.DataFrame) -> Recommendation | None:
    """`results` are the table's own. None if no trial has finished."""
    finished = results[results["status"] == "finished"]
    if finished.empty:
        return None
    # Only scores on the same rows compare, and cross-validation is the surer where there are two kinds.
    split = "folds" if (finished["split"] == "folds").any() else finished["split"].iloc[0]
    figures = _figures(finished[finished["split"] == split])
    broken = {
        str(name): _broken_limits(own, findings.settings.recommend)
        for name, own in figures.iterrows()
    }
    fitting = [name for name, limits in broken.items() if not limits]
    if not fitting or table.record["about"]["leaks_kept"]:
        return Recommendation(figures, broken=broken)
    groups, leader = findings.configurations(table), fitting[0]
    equals = [leader, *_as_good(leader, fitting[1:], groups, findings.settings.recommend.tolerance)]
    cost = _comparable_cost(figures.loc[equals], findings.settings.recommend.cheapest_in)
    costs = figures.loc[equals, COSTS[cost]]
    chosen = (costs <= _SAME_COST * costs.min()).idxmax()  # The best of the cheapest.
    runner_up = next((name for name in fitting if name != chosen), None)
    return Recommendation(figures, chosen, leader, runner_up, cost, broken)


def _figures(results: pd.DataFrame) -> pd.DataFrame:
    """Means over the folds and seeds that most candidates have finished."""
    places = results.groupby(["seed", "fold"])["configuration"].transform("nunique")
    shared = results[places == places.max()]
    results = pd.concat([shared, results[~results["configuration"].isin(shared["configuration"])]])
    by_name = results.groupby("configuration")
    numeric = ["validation_macro_f1", *LIMITS.values()]
    figures = results.astype(dict.fromkeys(numeric, float)).groupby("configuration")[numeric].mean()
    figures["model_bytes"] = (
        by_name["model_bytes"].max().astype(float)
    )  # Whichever fold's is taken must fit.
    figures["energy_source"] = by_name["predict_energy_source"].first()
    return figures.sort_values("validation_macro_f1", ascending=False, kind="stable")


def _broken_limits(figures: pd.Series, limits: Recommend) -> list[str]:
    """A figure that is not known cannot be shown to keep a limit."""
    return [
        setting
        for setting, column in LIMITS.items()
        if (most := getattr(limits, setting)) is not None and not figures[column] <= most
    ]


def _as_good(
    leader: str, others: list[str], groups: dict[str, list[Artifact]], tolerance: float
) -> list[str]:
    """Those that neither test tells from the leader. A few folds show little, hence the tolerance too."""
    compared = {
        name: found
        for name in others
        if (found := compare(groups[leader], groups[name], "validation"))
    }
    if not compared:
        return []
    by_folds = holm(
        [found.corrected.p_value if found.corrected else 1 for found in compared.values()]
    )
    by_rows = holm(
        [found.mcnemar.p_value if found.accuracy_gap > 0 else 1 for found in compared.values()]
    )
    return [
        name
        for (name, found), *p_values in zip(compared.items(), by_folds, by_rows, strict=True)
        if min(p_values) >= SIGNIFICANCE and found.gap <= tolerance
    ]


def _comparable_cost(figures: pd.DataFrame, wanted: str) -> str:
    mixed = figures["energy_source"].nunique() > 1 or figures[COSTS["joules"]].isna().any()
    return "bytes" if wanted == "joules" and mixed else wanted


def pareto_front(figures: pd.DataFrame) -> list[str]:
    """The candidates that no other matches in score, delay, size and joules, and beats in one."""
    costs = figures[list(COSTS.values())].assign(score=-figures["validation_macro_f1"])
    if _comparable_cost(figures, "joules") != "joules":
        costs = costs.drop(columns=COSTS["joules"])
    return [
        str(name)
        for name, own in costs.iterrows()
        if not ((costs <= own).all(axis=1) & (costs < own).any(axis=1)).any()
    ]
