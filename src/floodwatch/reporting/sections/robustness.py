"""The report's section on the robustness tests."""

from collections.abc import Iterator

from floodwatch.engine.store import Artifact, Record
from floodwatch.reporting.blocks import Cell, Section, Table, number, section, spread
from floodwatch.reporting.findings import Findings

Tested = dict[str, list[Record]]  # By configuration: each trial's record, with its test summary.


def robustness_section(groups: dict[str, list[Artifact]], findings: Findings) -> Section | None:
    tested = {
        name: [
            findings.further_tests_of(trial) | trial.record["test"]["summary"] for trial in trials
        ]
        for name, trials in groups.items()
    }
    return section(
        "Further tests",
        Table(
            "False alerts on held-out benign traffic",
            ["Model", "False alerts a day", "Alerts", "Hours of traffic"],
            list(_alert_rows(tested)),
            "As `floodwatch detect` would raise them. None in a few hours is weak evidence of none in a day.",
        ),
        Table(
            "Attacks held out of training",
            ["Model", "Attack", "Caught", "Rows"],
            list(_unseen_rows(tested)),
            "A row is caught if it is given any class but the benign one.",
        ),
        Table(
            "A second table",
            ["Model", "Macro-F1 here", "Macro-F1 there", "False alarms there", "Rows"],
            list(_score_rows(tested, "second")),
            _second_note(tested, findings),
        ),
        Table(
            "The rows over the cap",
            [
                "Model",
                "Macro-F1 in the sample",
                "Macro-F1 on the rest",
                "False alarms on the rest",
                "Rows",
            ],
            list(_score_rows(tested, "rest")),
            "Distinct rows with no twin in the sample. A class that is wholly in the sample has no "
            "rows here, and is left out of the mean.",
        ),
    )


def _alert_rows(tested: Tested) -> Iterator[list[Cell | str]]:
    for name, records in tested.items():
        if seconds := sum(record.get("seconds", 0) for record in records):
            count = sum(record["alerts"] for record in records)
            rate, hours = count / seconds * 86_400, seconds / 3_600
            yield [name, number(rate, ",.1f"), number(count, ","), number(hours, ".2f")]


def _unseen_rows(tested: Tested) -> Iterator[list[Cell | str]]:
    for name, records in tested.items():
        for attack, (_, rows) in records[0].get("unseen", {}).items():
            caught = spread((record["unseen"][attack][0] / rows for record in records), ".1%")
            yield [name, attack, caught, number(rows, ",")]


def _score_rows(tested: Tested, test: str) -> Iterator[list[Cell | str]]:
    for name, records in tested.items():
        if records[0].get(test):
            yield [
                name,
                spread(record["macro_f1"] for record in records),
                spread(record[test]["macro_f1"] for record in records),
                spread((record[test]["false_positive_rate"] for record in records), ".2%"),
                number(records[0][test]["rows"], ","),
            ]


def _second_note(tested: Tested, findings: Findings) -> str:
    name = next(iter(tested.values()))[0].get("second_table")
    if name is None:
        return ""
    other = Artifact(findings.tables[0].store, name).record
    left_out = "".join(
        f" {count:,} {why}." for why, count in other["rows_left_out"].items() if count
    )
    return f"Rows of {other['name']}." + (left_out and f" Left out:{left_out}")
