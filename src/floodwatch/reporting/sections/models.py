"""How the models scored: side by side, and each in detail."""

import numpy as np
import pandas as pd

from floodwatch.engine.store import Artifact
from floodwatch.ml.scores import per_class
from floodwatch.ml.statistics import wilson_interval
from floodwatch.reporting import charts
from floodwatch.reporting.blocks import Cell, Section, Table, Text, number, section, spread
from floodwatch.reporting.comparisons import compare
from floodwatch.reporting.pooling import classes_of, confusion_per_seed, pooled_confusion
from floodwatch.reporting.results import exported_bytes

_SHOWN_FOLDS, _SHOWN_CURVES = 5, 10
_MOST_CELLS = 2_500  # Of a model's confusion matrices by fold; more would bloat the page.


def ranked(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each configuration's finished trials, the best on validation rows first."""
    finished = results[results["status"] == "finished"]
    if finished.empty:
        return {}
    groups = {str(name): rows for name, rows in finished.groupby("configuration", sort=False)}
    return dict(sorted(groups.items(), key=lambda item: -item[1]["validation_macro_f1"].mean()))


def score_table(results: pd.DataFrame) -> Table:
    rows: list[list[Cell | str]] = [
        [
            name,
            spread(trials["macro_f1"]),
            number(trials["false_positive_rate"].astype(float).mean(), ".2%"),
            number(trials["accuracy"].mean(), ".2%"),
            number(trials["column_count"].mean(), ".0f"),
            number(exported_bytes(trials), "si"),
            number(trials["fit_seconds"].mean(), "si"),
            number(trials["rows_per_second"].mean(), "si"),
            number(trials["single_row_microseconds"].mean(), "si"),
            number(len(trials), "d"),
        ]
        for name, trials in ranked(results).items()
    ]
    marks = [_mark(trials) for trials in ranked(results).values()]
    if any(marks):
        rows = [[*row, mark] for row, mark in zip(rows, marks, strict=True)]
    return Table(
        "All models",
        [
            *("Model", "Macro-F1", "False alarms", "Accuracy", "Columns", "Bytes"),
            *("Fit, s", "Rows/s", "One row, µs", "Trials"),
            *["Note"] * any(marks),
        ],
        rows,
        "Test scores, as mean and deviation over folds and seeds; ordered by validation macro-F1. "
        "Each row is given its likeliest class, and false alarms are the share of benign rows flagged. "
        "Bytes are those of the model that an export writes. Prediction is timed on one core.",
    )


def _mark(results: pd.DataFrame) -> str:
    if leaks := results["leaks_used"].dropna().tolist():
        return f"used leaks: {leaks[0].replace('+', ', ')}"
    return "earlier version" if results["earlier_version"].any() else ""


def score_figure(results: pd.DataFrame) -> charts.Figure:
    series = {
        f"{dataset}: {task}": {
            name: trials["macro_f1"].mean() for name, trials in ranked(rows).items()
        }
        for (dataset, task), rows in results.groupby(["dataset", "task"])
    }
    return charts.bars("Scores", series, "Test macro-F1")


def speed_figures(results: pd.DataFrame) -> list[charts.Figure]:
    columns = {
        "Training time": ("fit_seconds", "Seconds"),
        "Prediction speed": ("rows_per_second", "Rows a second"),
    }
    return [
        charts.bars(
            title,
            {unit: {name: trials[column].mean() for name, trials in ranked(results).items()}},
            unit,
            log=charts.needs_log(results[column].dropna()),
        )
        for title, (column, unit) in columns.items()
    ]


def significance_table(groups: dict[str, list[Artifact]]) -> Table:
    """Each configuration against the first, which did best on validation rows."""
    (leader, best), *others = groups.items()
    compared = {name: found for name, trials in others if (found := compare(trials, best))}
    rows: list[list[Cell | str]] = [
        [
            name,
            number(found.gap, "+.3f"),
            *(
                number(test and test.p_value, ".2g")
                for test in (found.plain, found.corrected, found.mcnemar)
            ),
        ]
        for name, found in compared.items()
    ]
    return Table(
        f"Is it different from {leader}?",
        ["Model", "Macro-F1 gap", "Paired t, p", "Corrected t, p", "McNemar, p"],
        rows,
        "On test rows. The t-tests pair macro-F1 by fold; the corrected one (Nadeau and Bengio) allows "
        "for folds that share training rows, and is the one to trust. McNemar's exact test compares "
        "the errors of the first seed, row by row. The p-values are not adjusted for their number.",
    )


def learning_figure(curve: Artifact | None) -> charts.Figure | None:
    if curve is None:
        return None
    points = curve.record["curve"]
    series = {
        f"{part.title()} rows": (points["rows"], points[part])
        for part in ("training", "validation")
    }
    axes = charts.axis("Real training rows", log=True), charts.axis("Macro-F1")
    return charts.lines("Learning curve", series, *axes, "In the first fold.", mode="lines+markers")


def curve_figures(groups: dict[str, list[Artifact]]) -> list[charts.Figure]:
    curves = {
        name: trials[0].record["test"]["curve"]
        for name, trials in list(groups.items())[:_SHOWN_CURVES]
    }
    note = (
        "Micro-averaged over classes, on the first fold's test rows; at most the ten best models."
    )
    roc = {name: ([0, *c["false_positive_rate"]], [0, *c["recall"]]) for name, c in curves.items()}
    precision = {name: (c["recall"], c["precision"]) for name, c in curves.items()}
    recall = charts.axis("Recall")
    return [
        charts.lines("ROC", roc, charts.axis("False-positive rate"), recall, note),
        charts.lines("Precision and recall", precision, recall, charts.axis("Precision"), note),
    ]


def class_figure(groups: dict[str, list[Artifact]]) -> charts.Figure:
    f1 = pd.DataFrame(
        pd.Series(per_class(pooled_confusion(trials))["f1"], classes_of(trials), name=name)
        for name, trials in groups.items()
    )
    texts = [[number(value, ".2f").text for value in row] for row in f1.to_numpy()]
    return charts.heat_map(
        "F1 of each class", f1.to_numpy() ** 4, texts, list(groups), list(f1.columns)
    )


def model_details(name: str, trials: list[Artifact], *more: charts.Figure | None) -> Section | None:
    classes = classes_of(trials)
    pooled = pooled_confusion(trials)
    scores = per_class(pooled)
    once = confusion_per_seed(trials)
    areas = {
        area: pd.DataFrame([trial.record["test"]["per_class"][area] for trial in trials]).mean()
        for area in ("roc_auc", "pr_auc")
    }
    rows: list[list[Cell | str]] = [
        [
            label,
            *(number(scores[score][index]) for score in ("precision", "recall", "f1")),
            _recall_interval(once[index, index], once[index].sum()),
            number(scores["false_positive_rate"][index], ".2%"),
            *(number(area[index]) for area in areas.values()),
            number(scores["support"][index], ","),
        ]
        for index, label in enumerate(classes)
    ]
    header = [
        "Class",
        "Precision",
        "Recall",
        "F1",
        "Recall, 95% interval",
        "False positives",
        "ROC AUC",
        "PR AUC",
        "Rows",
    ]
    folds = trials[: min(_SHOWN_FOLDS, _MOST_CELLS // pooled.size)] if len(trials) > 1 else []
    by_fold = [
        charts.confusion(
            "Seed {seed}, fold {fold}".format(**trial.record["about"]),
            np.array(trial.record["test"]["confusion"]),
            classes,
        )
        for trial in folds
    ]
    return section(
        name,
        Table(
            f"Classes: {name}",
            header,
            rows,
            "Test rows, pooled over folds and seeds. The interval is Wilson's, for as many "
            "rows as one seed tests.",
        ),
        charts.confusion("Confusion matrix", pooled, classes),
        *more,
        section("Confusion matrix of each fold", *by_fold, folded=True),
        folded=True,
    )


def _recall_interval(hits: float, rows: float) -> str:
    return "{:.3f} to {:.3f}".format(*wilson_interval(hits, rows)) if rows else "–"


def failures(results: pd.DataFrame) -> list[Text]:
    failed = results[results["status"] == "failed"]
    return [
        Text(
            f"{row.configuration} failed on {row.dataset}, {row.task} (seed {row.seed}, fold "
            f"{row.fold}): {row.error}",
            "warning",
        )
        for row in failed.itertuples()
    ]
