"""Which model to deploy. It is chosen on validation rows; test rows only describe it."""

from dataclasses import dataclass, field

import pandas as pd

from floodwatch.config.model_registry import MODELS
from floodwatch.config.schema import Recommend
from floodwatch.engine.store import Artifact
from floodwatch.errors import name_some
from floodwatch.ml.statistics import SIGNIFICANCE, beats_guessing, holm
from floodwatch.reporting.comparisons import compare
from floodwatch.reporting.findings import Findings, Groups
from floodwatch.reporting.pooling import classes_of, confusion_per_seed, mean_score
from floodwatch.reporting.results import exported_bytes

_MOST_FALSE_ALARMS = 0.5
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
    broken: dict[str, list[str]] = field(default_factory=dict)  # The limits that each one breaks.
    unfit: dict[str, str] = field(default_factory=dict)  # Why one is no use, whatever the limits.

    @property
    def featured(self) -> str:
        """The candidate that the report speaks of first."""
        return self.chosen or str(self.figures.index[0])


def recommend(table: Artifact, findings: Findings, results: pd.DataFrame) -> Recommendation | None:
    """Recommend a model from one table's results. None if no trial has finished."""
    finished = results[results["status"] == "finished"]
    if finished.empty:
        return None
    groups, limits = findings.configurations(table), findings.settings.recommend
    figures = _figures(_candidates(finished, groups, table, findings))
    broken = {str(name): _broken_limits(row, limits) for name, row in figures.iterrows()}
    faults = {name: fault_of(groups[name], table, findings) for name in broken}
    unfit = {name: fault for name, fault in faults.items() if fault}
    fitting = [name for name in broken if not broken[name] and name not in unfit]
    if not fitting or table.record["about"]["leaks_kept"]:
        return Recommendation(figures, broken=broken, unfit=unfit)
    leader = fitting[0]
    equals = [leader, *_as_good(leader, fitting[1:], groups, limits.tolerance)]
    cost = _comparable_cost(figures.loc[equals], limits.cheapest_in)
    costs = figures.loc[equals, COSTS[cost]]
    chosen = (costs <= _SAME_COST * costs.min()).idxmax()  # The best of the cheapest.
    runner_up = next((name for name in fitting if name != chosen), None)
    return Recommendation(figures, chosen, leader, runner_up, cost, broken, unfit)


def fault_of(trials: list[Artifact], table: Artifact, findings: Findings) -> str | None:
    """Why nobody should deploy this configuration, if there is a reason."""
    if leaks := {name: None for trial in trials for name in findings.leaks_used(trial)}:
        return f"was trained on {name_some(leaks)}, which today's audit excludes"
    if classes_of(trials) != list(table.record["classes"]):
        return "was trained on other classes than the data has today"
    faults = []
    if not beats_guessing(confusion_per_seed(trials, "validation")):
        faults.append("is not clearly better than guessing")
    alarms = mean_score(trials, "false_positive_rate", "validation") or 0
    # A limit of the user's own says what they can bear.
    if alarms > _MOST_FALSE_ALARMS and findings.settings.recommend.max_false_positive_rate is None:
        faults.append("flags most benign rows")
    return " and ".join(faults) or None


def _candidates(
    finished: pd.DataFrame, groups: Groups, table: Artifact, findings: Findings
) -> pd.DataFrame:
    """The trials whose validation scores compare with each other."""
    if (
        finished["split"] == "time"
    ).any():  # Cuts of each label are shown beside it, and are easier.
        finished = finished[finished["split"] == "time"]
    names = finished["configuration"]
    sound = names.map(
        {name: not fault_of(groups[name], table, findings) for name in names.unique()}
    )
    untuned = names.map(
        {
            name: not _was_tuned_on_validation_rows(groups[name][0], findings)
            for name in names.unique()
        }
    )
    # Cross-validation is the surer where there are two kinds of split.
    for preferred in (finished["leaks_used"].isna(), untuned, finished["split"] == "folds"):
        if (preferred & sound)[finished.index].any():
            finished = finished[preferred[finished.index]]
    split = finished["split"][sound[finished.index].idxmax()]
    return finished[finished["split"] == split]


def _was_tuned_on_validation_rows(trial: Artifact, findings: Findings) -> bool:
    """Whether version 0.1 tuned it. That had no tuning rows, so its validation score is inflated."""
    if "tuning" in trial.record:
        return False
    entry = MODELS.get(trial.record["about"]["model"])
    is_tuned = entry.is_tuned if entry else "best_epoch" in trial.record["details"]
    return is_tuned or len(findings.match_of(trial).variants) > 1


def _figures(results: pd.DataFrame) -> pd.DataFrame:
    """Each candidate's means. Scores are over the folds and seeds that most have finished."""
    places = results.groupby(["seed", "fold"])["configuration"].transform("nunique")
    shared = results[places == places.max()]
    compared = pd.concat([shared, results[~results["configuration"].isin(shared["configuration"])]])
    scores = ["validation_macro_f1", "validation_false_positive_rate"]
    costs = ["single_row_microseconds", "joules_per_million_rows"]
    by_name = results.groupby("configuration")
    figures = (
        compared[scores]
        .astype(float)
        .groupby(compared["configuration"])
        .mean()
        .join(results[costs].astype(float).groupby(results["configuration"]).mean())
    )
    figures["model_bytes"] = pd.Series({name: exported_bytes(trials) for name, trials in by_name})
    figures["energy_source"] = by_name["predict_energy_source"].first()
    return figures.sort_values("validation_macro_f1", ascending=False, kind="stable")


def _broken_limits(figures: pd.Series, limits: Recommend) -> list[str]:
    """The user's limits that a candidate breaks. An unknown figure counts as breaking one."""
    return [
        setting
        for setting, column in LIMITS.items()
        if (most := getattr(limits, setting)) is not None and not figures[column] <= most
    ]


def _as_good(
    leader: str, others: list[str], groups: dict[str, list[Artifact]], tolerance: float
) -> list[str]:
    """The candidates within the tolerance of the best that neither test tells apart from it."""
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
        for name, row in costs.iterrows()
        if not ((costs <= row).all(axis=1) & (costs < row).any(axis=1)).any()
    ]
