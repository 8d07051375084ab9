import logging
from typing import Any

from floodwatch.config.model_registry import MODELS
from floodwatch.errors import UserError, suggest
from floodwatch.export.c_model import find_compiler
from floodwatch.export.model_card import plain_text
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.headline import performance
from floodwatch.reporting.outline import Outcome, outcomes_of
from floodwatch.reporting.recommendation import fault_of, recommend
from floodwatch.reporting.results import results_table
from floodwatch.study.evaluation.detectors import ExportDetector

log = logging.getLogger(__name__)


def export_detector(**inputs: Any) -> dict[str, bytes]:
    """The detector's files. With nothing to export there are none, and the last detector stays."""
    findings = Findings.of(inputs)
    settings = findings.settings
    outcome = _outcome(findings)
    name = _configuration(outcome, findings)
    if name is None:
        log.warning("No model is recommended, so none is exported. export.model names one anyway.")
        return {}
    trials = findings.configurations(outcome.table)[name]
    trial = findings.exported_trial(trials)
    if trial.record["about"]["model"] not in MODELS:
        log.warning(
            "No detector was exported: loading %s would run its code. Name another with export.model.",
            name,
        )
        return {}
    notes = [
        f"By each row's likeliest class, with no threshold, and over all {len(trials)} trials, the "
        f"report finds that it {performance(trials)}. The tables below are of this detector."
    ]
    if fault := fault_of(trials, outcome.table, findings):
        log.warning("%s %s, and is not recommended.", name, fault)
        notes.append(f"**It is not recommended: it {plain_text(fault)}.**")
    detector = trial.store.ensure(
        ExportDetector(trial, name, settings.export.false_alarm_rate, find_compiler(), tuple(notes))
    )
    log.info("Exported %s, of %s.", name, outcome.title)
    return {file: detector.read(file) for file in detector.record["files"]}


def _outcome(findings: Findings) -> Outcome:
    outcomes = outcomes_of(findings, results_table(findings))
    for key in ("dataset", "task"):
        if wanted := getattr(findings.settings.export, key):
            known = dict.fromkeys(outcome.table.record["about"][key] for outcome in outcomes)
            outcomes = [
                outcome for outcome in outcomes if outcome.table.record["about"][key] == wanted
            ]
            if not outcomes:
                raise UserError(
                    f"export.{key}: this run has no {wanted!r}. {suggest(wanted, known)}"
                )
    return outcomes[0]


def _configuration(outcome: Outcome, findings: Findings) -> str | None:
    """A named model's best configuration on validation rows; else the recommended one."""
    settings, results = findings.settings, outcome.results
    finished = results[results["status"] == "finished"]
    if named := settings.export.model:
        of_model = finished[finished["model"] == named]
        if of_model.empty:
            raise UserError(
                f"export.model: no trial of {named!r} has finished. "
                f"{suggest(named, finished['model'].unique())}"
            )
        clean = of_model[of_model["leaks_used"].isna()]
        scores = (of_model if clean.empty else clean).groupby("configuration")[
            "validation_macro_f1"
        ]
        return scores.mean().idxmax()
    chosen = results[results["model"].isin(settings.models)] if settings.models else results
    advice = recommend(outcome.table, findings, chosen)
    return advice.chosen if advice else None
