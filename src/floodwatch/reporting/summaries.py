"""`ingest.json`, `audit.json` and the rejected rows, as plain files."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from floodwatch.engine.store import Artifact, Record
from floodwatch.files.filesystems import to_json
from floodwatch.reporting.spreadsheets import to_csv

_CARRYING_GAP = 0.02
_INGEST_KEYS = (
    *("dataset", "layout", "simulated", "rows_read", "rows_kept", "rows_dropped", "classes"),
    *("categories", "missing_cells", "files_skipped"),
)


def ingest_files(datasets: list[Artifact]) -> dict[str, bytes]:
    files = {}
    for dataset in datasets:
        record = dataset.record
        folder = f"{record['dataset']}/" if len(datasets) > 1 else ""
        files[f"{folder}ingest.json"] = to_json(ingest_summary(record))
        if record["rejects"]:
            columns = ["file", "line", "reason", "column", "cell", "text"]
            rejects = pd.DataFrame(record["rejects"], columns=columns)
            files[f"{folder}rejected_rows.csv"] = to_csv(rejects)
    return files


def ingest_summary(record: Record) -> dict[str, Any]:
    columns = record["columns"]
    return {key: record[key] for key in _INGEST_KEYS} | {
        "files": [name for name, _ in record["parts"]],
        "roles": {column["name"]: column["role"] for column in columns},
        "roles_inferred": [c["name"] for c in columns if not c["declared"] and not c["leak"]],
        "columns_left_out": {
            c["name"]: c["leak"] for c in columns if c["role"] == "identifier" and c["leak"]
        },
    }


def audit_files(audits: list[Artifact]) -> dict[str, bytes]:
    by_dataset = _grouped(audits, lambda audit: audit.record["about"]["dataset"])
    files = {}
    for name, of_dataset in by_dataset.items():
        by_task = _grouped(of_dataset, lambda audit: audit.record["about"]["task"])
        tasks = {task: _task_summary(folds) for task, folds in by_task.items()}
        folder = f"{name}/" if len(by_dataset) > 1 else ""
        files[f"{folder}audit.json"] = to_json(audit_summary(of_dataset) | {"tasks": tasks})
    return files


def audit_summary(audits: list[Artifact]) -> dict[str, Any]:
    """What these folds found. Each sees rows of its own, so they may differ on a column."""
    records = [audit.record for audit in audits]
    reasons, suspect = (
        {name: why for record in reversed(records) for name, why in record[key].items()}
        for key in ("excluded", "suspect")
    )
    disputed = {}
    for name, why in reasons.items():
        if used_in := [record["about"] for record in records if name in record["inputs"]]:
            folds = [
                {key: about[key] for key in ("task", "split", "seed", "fold")} for about in used_in
            ]
            disputed[name] = {"reason": why, "used_in": folds, "folds": len(records)}
    doubtful, constant = (
        list(dict.fromkeys(name for record in records for name in record[key]))
        for key in ("doubtful", "constant")
    )
    used = {name for record in records for name in record["inputs"]}
    return {
        "excluded": {name: why for name, why in reasons.items() if name not in disputed},
        "excluded_in_some_folds": disputed,
        "suspect": suspect | {name: _dispute(found) for name, found in disputed.items()},
        "doubtful": [name for name in doubtful if name not in used],
        "constant": [name for name in constant if name not in used],
    }


def _dispute(found: dict[str, Any]) -> str:
    excluding = found["folds"] - len(found["used_in"])
    return (
        f"{excluding} of {found['folds']} folds found that it {found['reason']}, and left it out; "
        "the others used it"
    )


def columns_that_carry_the_score(audits: list[Artifact]) -> list[str]:
    """The suspect columns, if one tree is clearly worse without them or the folds differ on one."""
    audit, probe = audit_summary(audits), mean_probe(audits)
    matters = probe.get("inputs", 0) - probe.get("without_suspects", 0) > _CARRYING_GAP
    return list(audit["suspect"]) if matters or audit["excluded_in_some_folds"] else []


def mean_probe(audits: list[Artifact]) -> dict[str, Any]:
    probes = [audit.record["probe"] for audit in audits if "probe" in audit.record]
    if not probes:
        return {}
    alone = pd.DataFrame([probe["each_leak_alone"] for probe in probes]).mean().to_dict()
    scores = pd.DataFrame(probes).drop(columns="each_leak_alone").astype(float)
    means = scores.mean().dropna().to_dict()
    return {str(name): value for name, value in means.items()} | {"each_leak_alone": alone}


def _task_summary(audits: list[Artifact]) -> dict[str, Any]:
    table = audits[0].linked("fold").linked("table").record
    keys = ("rows", "rows_left_out", "classes", "classes_set_aside", "conflicting_rows")
    return {key: table[key] for key in (*keys, "accuracy_ceiling", "with_repeats", "notes")} | {
        "inputs": list(dict.fromkeys(name for audit in audits for name in audit.record["inputs"])),
        "excluded": audit_summary(audits)["excluded"],
        "one_tree_macro_f1": mean_probe(audits),
    }


def _grouped(items: list[Artifact], key: Callable[[Artifact], str]) -> dict[str, list[Artifact]]:
    groups: dict[str, list[Artifact]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
