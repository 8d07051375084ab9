"""`results.csv`: a row for each trial."""

from typing import Any

import pandas as pd

from floodwatch.energy.metrics import co2_grams, efficiency
from floodwatch.engine.store import Artifact, Record
from floodwatch.reporting.findings import Findings
from floodwatch.study.evaluation.matching import has_failed

LEADING_COLUMNS = (
    *("dataset", "task", "leaks_kept", "selector", "balancer", "model", "fold", "seed"),
    *("test_rows", "accuracy", "macro_f1", "false_positive_rate", "fit_seconds", "rows_per_second"),
    *("model_bytes", "fit_joules", "predict_joules", "energy_source", "status", "error"),
)
_PHASE_COLUMNS = {"training": "fit"}


def results_table(findings: Findings) -> pd.DataFrame:
    exported = {
        findings.exported_trial(trials)
        for table in findings.tables
        for trials in findings.configurations(table).values()
    }
    table = pd.DataFrame(
        [
            _row(trial, findings) | {"is_the_one_to_export": trial in exported}
            for trial in findings.trials
        ]
    )
    table = table.reindex(columns=list(dict.fromkeys([*LEADING_COLUMNS, *table.columns])))
    counts = [
        name for name in table.columns if name.endswith(("_bytes", "_count")) or name in _COUNTS
    ]
    return table.astype(dict.fromkeys(counts, "Int64"))


_COUNTS = (
    "training_rows",
    "made_rows",
    "tuning_rows",
    "validation_rows",
    "test_rows",
    "second_rows",
    "rest_rows",
    "learners",
    "nodes",
    "threads",
)


def _row(trial: Artifact, findings: Findings) -> dict[str, Any]:
    record = trial.record
    table = trial.linked("table")
    row = record["about"] | {
        "configuration": findings.name_of(trial),
        "simulated": table.linked("dataset").record["simulated"],
        "status": "failed" if has_failed(trial) else "finished",
        "earlier_version": not findings.is_current(trial),
        "leaks_used": "+".join(findings.leaks_used(trial)) or None,
    }
    if has_failed(trial):
        return row | {"error": record["error"]}
    validation = record["validation"]["summary"]
    return (
        row
        | record["test"]["summary"]
        | {f"validation_{name}": validation[name] for name in ("macro_f1", "false_positive_rate")}
        | {f"{part}_rows": count for part, count in record["rows"].items()}
        | {"column_count": len(trial.linked("selection").record["columns"])}
        | {name: record[name] for name in ("model_bytes", "threads")}
        | {
            name: value
            for name, value in record["details"].items()
            if isinstance(value, int | float | str)
        }
        | _costs(trial, findings)
        | _robustness(findings.further_tests_of(trial))
        | {"trial": trial.name}
    )


def _costs(trial: Artifact, findings: Findings) -> dict[str, Any]:
    costs = findings.costs_of(trial)
    row: dict[str, Any] = {
        "energy_source": " + ".join(
            dict.fromkeys(part.source for cost in costs.values() for part in cost.parts.values())
        ),
        "energy_covers": costs["training"].covers,
        "machine": " + ".join(dict.fromkeys(cost.machine for cost in costs.values())),
        "fit_idle_joules": costs["training"].idle_joules,
    }
    inference, timing = costs.pop("inference", None), findings.timing_of(trial)
    for phase, cost in costs.items():
        name = _PHASE_COLUMNS.get(phase, phase)
        row |= {f"{name}_seconds": cost.seconds, f"{name}_joules": cost.joules}
    if inference is None or timing is None:
        return row
    rows, scores = timing.record["rows"], trial.record["test"]["summary"]
    spent = [cost.joules for cost in costs.values()]
    row |= {
        "rows_per_second": rows / inference.seconds,
        "single_row_microseconds": timing.record["single_row_seconds"] * 1e6,
        "predict_energy_source": inference.source,
        "preparation_joules": None if None in spent else sum(filter(None, spent)),
    }
    row |= efficiency(
        scores["accuracy"],
        scores["macro_f1"],
        trial.record["rows"]["test"],
        inference.joules and inference.joules / rows,
        row["preparation_joules"],
    )
    grid = findings.settings.energy.grid_grams_per_kwh
    return row | {"co2_grams": co2_grams(row["total_joules"], grid)}


def _robustness(record: Record) -> dict[str, float]:
    row = {}
    if record.get("seconds"):
        row["false_alerts_per_day"] = record["alerts"] / record["seconds"] * 86_400
    if "unseen" in record:
        caught, rows = map(sum, zip(*record["unseen"].values(), strict=True))
        row["unseen_caught"] = caught / rows
    for test in filter(record.get, ("second", "rest")):
        for name in ("rows", "macro_f1", "accuracy", "false_positive_rate"):
            row[f"{test}_{name}"] = record[test][name]
    for control in filter(record.get, ("without_columns", "random_split")):
        row[f"{control}_macro_f1"] = record[control]["macro_f1"]
    return row


def exported_bytes(results: pd.DataFrame) -> float:
    """The size of a configuration: that of the model which an export of it would write."""
    return float(results["model_bytes"][results["is_the_one_to_export"]].iloc[0])
