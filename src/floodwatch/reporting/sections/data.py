"""What the data was, what was dropped, and what leaked."""

from floodwatch.engine.store import Artifact
from floodwatch.errors import name_some
from floodwatch.reporting import charts
from floodwatch.reporting.blocks import Cell, Section, Table, Text, number, section, spread
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.summaries import mean_probe


def cautions(findings: Findings) -> list[str]:
    """What a reader must know before any score."""
    said = []
    if any(table.record["about"]["leaks_kept"] for table in findings.tables):
        said.append(
            "Leaking columns were kept (features.keep_leaks), as the papers do. These scores can "
            "be compared with published ones, and will not hold on another network."
        )
    for table in findings.tables:
        dataset = table.linked("dataset").record
        name = dataset["dataset"]
        if dataset["simulated"]:
            said.append(f"The dataset {name!r} is simulated traffic, and so are its scores.")
        if dataset["mixed"]:
            said.append(
                f"{name}: the attacks are simulated, and so is their recall. The false "
                "alarms are on real traffic."
            )
        if dataset["rejects"]:
            reasons = ", ".join(
                f"{why}: {count:,}" for why, count in dataset["rows_dropped"].items()
            )
            said.append(f"{name}: unusable rows were dropped ({reasons}). See rejected_rows.csv.")
        audit = findings.audit_of(table)
        said += [
            f"{name}: the column {column!r} was left out, as it {audit['excluded'][column]}. If it "
            f"is a measurement, set data.roles.{column}={_role_of(column, table)}."
            for column in audit["doubtful"]
        ]
        said += [
            f"{name}: the folds differ on the column {column!r}: {audit['suspect'][column]}. Settle "
            f"it with data.roles.{column}=identifier, or ={_role_of(column, table)}."
            for column in audit["excluded_in_some_folds"]
        ]
        if suspects := [
            name for name in audit["suspect"] if name not in audit["excluded_in_some_folds"]
        ]:
            said.append(
                f"{name}, {table.record['about']['task']}: each of these columns alone predicts "
                f"about as well as all together, and may be a leak: {name_some(suspects)}."
            )
        said += _classes_on_one_side(table, findings)
        said += [f"{name}: {note}" for note in table.record["notes"] if "leak" in note]
    if earlier := [trial for trial in findings.finished if not findings.is_current(trial)]:
        said.append(
            f"{len(earlier):,} trials were made by an earlier version, or with other libraries or on "
            "another device. They are shown until their pipeline is run again."
        )
    return list(dict.fromkeys(said))


def _role_of(column: str, table: Artifact) -> str:
    return next(found["role"] for found in table.record["columns"] if found["name"] == column)


def _classes_on_one_side(table: Artifact, findings: Findings) -> list[str]:
    """The classes that a time split leaves with only training rows or only test rows."""
    said, classes = [], list(table.record["classes"])
    folds = (audit.linked("fold").record for audit in findings.audits_of(table))
    for fold in (fold for fold in folds if fold["about"]["split"] == "time"):
        for part, outcome in (
            ("training", "no model can know them"),
            ("test", "they are not tested"),
        ):
            counts = zip(classes, fold["rows"][part], strict=True)
            if absent := [name for name, count in counts if not count]:
                said.append(
                    f"{fold['about']['dataset']}: the cut in time leaves no {part} rows of "
                    f"{name_some(absent)}, so {outcome}. split.method=time_per_label cuts each "
                    "label by itself."
                )
    return said


def data_section(table: Artifact) -> Section | None:
    record, dataset = table.record, table.linked("dataset").record
    left_out = dataset["rows_dropped"] | record["rows_left_out"]
    set_aside = ", ".join(
        f"{name} ({count})" for name, count in record["classes_set_aside"].items()
    )
    counts = {
        "Read": dataset["rows_read"],
        **{f"Left out: {why}": count for why, count in left_out.items() if count},
        "Used": record["rows"] + record["unseen_rows"],
    }
    rows = [(name, number(count, ",")) for name, count in counts.items()]
    roles = [
        [column["name"], column["role"], "declared" if column["declared"] else "inferred"]
        for column in record["columns"]
    ]
    classes = dict(sorted(record["classes"].items(), key=lambda item: -item[1]))
    uneven = max(classes.values()) > 30 * min(classes.values())
    files = name_some(name for name, _ in dataset["parts"])
    return section(
        "Data",
        Text(f"Layout: {dataset['layout']}. Read from: {files}."),
        *(Text(note) for note in record["notes"]),
        Text(f"Classes set aside for having too few distinct rows: {set_aside}.")
        if set_aside
        else None,
        Table("Rows", ["", "Rows"], rows),
        charts.bars("Rows in each class", {"Rows": classes}, "Rows", log=uneven),
        section(
            "Columns and their roles", Table("Roles", ["Column", "Role", "How"], roles), folded=True
        ),
    )


def leak_section(table: Artifact, findings: Findings) -> Section | None:
    record, audits = table.record, findings.audits_of(table)
    audit, probe = findings.audit_of(table), mean_probe(audits)
    alone = probe.get("each_leak_alone", {})
    excluded: list[list[Cell | str]] = [
        [name, why, number(alone.get(name))]
        for name, why in audit["excluded"].items()
        if why != "is a label"
    ]
    repeats = (
        f"{record['rows_left_out']['repeated']:,} rows repeated another and were left out. Of the "
        f"rest, {record['conflicting_rows']:,} have the same values as a row of another class, so "
        f"no model can pass an accuracy of {record['accuracy_ceiling']:.2%} "
        f"({record['with_repeats']['accuracy_ceiling']:.2%} with the repeats)."
    )
    if not record["conflicting_rows"]:
        repeats = (
            f"{record['rows_left_out']['repeated']:,} rows repeated another and were left out."
        )
    return section(
        "Leaks",
        Text(repeats),
        Text(f"Constant, and so unused: {name_some(audit['constant'], 30)}.")
        if audit["constant"]
        else None,
        Table(
            "Columns that no model saw",
            ["Column", "Why", "Macro-F1 alone"],
            excluded,
            "The score is one tree's on validation rows, given that column and nothing else.",
        ),
        Table(
            "Suspect columns, which were kept", ["Column", "Why"], list(audit["suspect"].items())
        ),
        _with_and_without(table, findings, probe) if alone else None,
    )


def _with_and_without(table: Artifact, findings: Findings, probe: dict[str, float]) -> Table:
    rows: list[list[Cell | str]] = [
        [
            "One tree, on validation rows",
            number(probe["without_leaks"]),
            number(probe["with_leaks"]),
        ]
    ]
    subject = {key: table.record["about"][key] for key in ("dataset", "task")}.items()
    stored = (match.trial for match in findings.matches.with_other_leak_setting)
    twins = [trial for trial in stored if subject <= trial.record["about"].items()]
    for name, trials in findings.configurations(table).items():
        if others := [trial for trial in twins if findings.plain_name(trial) == name]:
            scores = [
                spread(trial.record["test"]["summary"]["macro_f1"] for trial in group)
                for group in (trials, others)
            ]
            rows.append([name, *(scores[::-1] if table.record["about"]["leaks_kept"] else scores)])
    return Table(
        "Macro-F1 without and with the leaks",
        ["Model", "Without", "With"],
        rows,
        "The tree is given every leak. A model is listed, with its test score, once the study has "
        "run it with features.keep_leaks both false and true.",
    )
