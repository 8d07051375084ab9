"""The report's first lines: what to deploy or why nothing, and what could make that wrong."""

from collections.abc import Iterator

import numpy as np

from floodwatch.engine.store import Artifact
from floodwatch.errors import name_some
from floodwatch.ml.scores import label_scores
from floodwatch.reporting.blocks import number
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.pooling import false_alarms_of, macro_f1_of, mean_score
from floodwatch.reporting.recommendation import COSTS, LIMITS, Recommendation
from floodwatch.reporting.summaries import columns_that_carry_the_score, mean_probe
from floodwatch.study.evaluation.detectors import OperatingPoint

_NOTABLE_DROP = 0.03


def recommendation_text(table: Artifact, findings: Findings, advice: Recommendation) -> str:
    if table.record["about"]["leaks_kept"]:
        return "No model is recommended, as these were trained on leaking columns."
    trials = findings.configurations(table)[advice.featured]
    simulated = "simulated " * table.linked("dataset").record["simulated"]
    if advice.chosen:
        opening = f"Deploy {advice.chosen}. On {simulated}test rows it {performance(trials)}."
    elif len(advice.unfit) == len(advice.figures):
        opening = (
            f"Nothing is fit to deploy. The best model, {advice.featured}, "
            f"{advice.unfit[advice.featured]}. On {simulated}test rows it {performance(trials)}."
        )
    else:
        opening = _nothing_fits(advice, findings)
    sentences = [opening, *_without_suspects(trials, table, findings), *_in_time(trials, findings)]
    if advice.chosen:
        sentences += _as_a_detector(trials, findings)
        sentences += _cost_and_rivals(table, findings, advice)
    return " ".join(sentences)


def performance(trials: list[Artifact]) -> str:
    said = "has a macro-F1 of {:.3f} (95% interval {:.3f} to {:.3f})".format(*macro_f1_of(trials))
    if alarms := false_alarms_of(trials):
        said += " and flags {:.2%} of benign rows ({:.2%} to {:.2%})".format(*alarms)
    return said


def _control_score(control: str, trials: list[Artifact], findings: Findings) -> float | None:
    records = [findings.further_tests_of(trial).get(control) for trial in trials]
    return (
        float(np.mean([record["macro_f1"] for record in records if record]))
        if all(records)
        else None
    )


def _without_suspects(trials: list[Artifact], table: Artifact, findings: Findings) -> Iterator[str]:
    audits = findings.audits_of(table)
    if not (suspects := columns_that_carry_the_score(audits)):
        return
    without = f"Without the suspect column{'s' * (len(suspects) > 1)} {name_some(suspects)}"
    probe = mean_probe(audits)
    if (score := _control_score("without_columns", trials, findings)) is not None:
        yield f"{without}, its macro-F1 is {score:.3f}."
    elif "without_suspects" in probe:  # This run may train nothing.
        yield (
            f"{without}, one tree's macro-F1 falls from {probe['inputs']:.3f} to "
            f"{probe['without_suspects']:.3f}."
        )


def _in_time(trials: list[Artifact], findings: Findings) -> Iterator[str]:
    at_random, in_time = _control_score("random_split", trials, findings), mean_score(trials) or 0
    if at_random is not None and at_random - in_time > _NOTABLE_DROP:
        yield (
            f"That is much lower than the {at_random:.3f} that it scores on a random split: later "
            "traffic differs from earlier, and a random split would hide that."
        )


def _as_a_detector(trials: list[Artifact], findings: Findings) -> Iterator[str]:
    """A sentence with the exported detector's figures, which are one fold's at its threshold."""
    benign = trials[0].linked("table").record["benign"]
    if benign is None:
        return
    trial = findings.exported_trial(trials)
    point = OperatingPoint.of(trial, findings.settings.export.false_alarm_rate)
    scores = label_scores(point.test, benign)
    if scores["false_positive_rate"] is not None:
        yield (
            "Those figures take each row's likeliest class. As a detector, it is one "
            "fold's model, "
            "and flags a row only above its threshold: its false-alarm rate is "
            f"{scores['false_positive_rate']:.2%}, and its macro-F1 {scores['macro_f1']:.3f}."
        )


def _cost_and_rivals(table: Artifact, findings: Findings, advice: Recommendation) -> Iterator[str]:
    groups, figures = findings.configurations(table), advice.figures.loc[advice.chosen]
    joules = figures["joules_per_million_rows"]
    energy = (
        f", and uses {_si(joules, 'J')} for a million rows, {figures['energy_source']}"
        if joules > 0
        else ""
    )
    yield (
        f"It takes {_si(figures['model_bytes'], 'B')}, answers a row in "
        f"{figures['single_row_microseconds']:,.0f} µs{energy}."
    )
    if advice.chosen != advice.leader:
        gap = advice.figures["validation_macro_f1"][advice.leader] - figures["validation_macro_f1"]
        ratio = advice.figures[COSTS[advice.cost]][advice.leader] / figures[COSTS[advice.cost]]
        yield (
            f"The runner-up, {advice.leader}, is {gap:.3f} better on validation rows, which the tests cannot "
            f"tell from chance, and costs {ratio:,.1f} times as much in {advice.cost}. On test rows it "
            f"{performance(groups[str(advice.leader)])}."
        )
    elif advice.runner_up:
        yield (
            f"It did best on validation rows. The runner-up, {advice.runner_up}, "
            f"{performance(groups[advice.runner_up])}."
        )
    if ruled_out := [name for name, limits in advice.broken.items() if limits]:
        yield f"Your limits ruled out {name_some(ruled_out, 5)}."


def _si(value: float, unit: str) -> str:
    text = number(value, "si").text
    return f"{text}{unit}" if text[-1].isalpha() else f"{text} {unit}"


def _nothing_fits(advice: Recommendation, findings: Findings) -> str:
    gaps, fit = [], advice.figures.drop(index=list(advice.unfit))
    for setting, column in LIMITS.items():
        if (most := getattr(findings.settings.recommend, setting)) is not None:
            known = fit[column].dropna()
            best = (
                f"the least is {known.min():.3g}, of {known.idxmin()}"
                if len(known)
                else "it is not known here"
            )
            gaps.append(f"recommend.{setting} is {most:g}, and {best}")
    return f"No model fits all your limits: {'; '.join(gaps)}."
