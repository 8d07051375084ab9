"""Everything that a report is made from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from floodwatch.config.schema import Settings
from floodwatch.config.sections import settings_from
from floodwatch.energy.pricing import Cost, EnergyModel
from floodwatch.energy.recorder import Reading
from floodwatch.engine.store import Artifact, Record
from floodwatch.reporting.summaries import audit_summary
from floodwatch.study.data.folds import table_of
from floodwatch.study.evaluation.matching import Match, Matches, has_failed
from floodwatch.study.evaluation.timings import energy_model_of

Groups = dict[str, list[Artifact]]  # Trials, by the name of their configuration.


def about(trials: list[Artifact]) -> dict[str, str]:
    """What the trials of one configuration have in common."""
    return trials[0].record["about"]


def _subject(table_or_trial: Artifact) -> tuple[str, str]:
    """The dataset and task. It matches an earlier version's trial to the current table."""
    about = table_or_trial.record["about"]
    return about["dataset"], about["task"]


@dataclass(frozen=True)
class Findings:
    settings: Settings
    tables: list[Artifact]
    audits: list[Artifact]
    trials: list[Artifact]  # Those that match the settings, failed ones included.
    matches: Matches
    timings: list[Artifact]
    robustness_tests: Sequence[Artifact] = ()
    controls: Sequence[Artifact] = ()
    curves: Sequence[Artifact] = ()
    qualities: Sequence[Artifact] = ()

    @classmethod
    def of(cls, inputs: Mapping[str, Any]) -> "Findings":
        """From a node's inputs: catalog entries under the fields' names, and sections of the settings."""
        entries = {field.name: inputs[field.name] for field in fields(cls) if field.name in inputs}
        sections = {name: inputs[name] for name in inputs if name not in entries}
        return cls(settings_from(sections), **entries)

    @property
    def finished(self) -> list[Artifact]:
        return [trial for trial in self.trials if not has_failed(trial)]

    def configurations(self, table: Artifact) -> dict[str, list[Artifact]]:
        """The table's finished trials, by model, selector and balancer."""
        groups: dict[str, list[Artifact]] = {}
        for trial in self.finished:
            if _subject(trial) == _subject(table):
                groups.setdefault(self.name_of(trial), []).append(trial)
        return groups

    def name_of(self, trial: Artifact) -> str:
        """Such as `bagdt + pso + smote`. The selector `all` and the balancer `none` go unsaid."""
        name = self.plain_name(trial)
        age = self._versions[_subject(trial), name].index(self._version_of(trial))
        return name + {0: "", 1: " (earlier)"}.get(age, f" (earlier, {age})")

    def plain_name(self, trial: Artifact) -> str:
        trial_about = trial.record["about"]
        parts = (trial_about["model"], trial_about["selector"], trial_about["balancer"])
        name = " + ".join(part for part in parts if part not in ("all", "none"))
        split = trial_about["split"]
        return f"{name} ({split})" if len(self._splits) > 1 and split != "folds" else name

    def _version_of(self, trial: Artifact) -> tuple[bool, str, str]:
        table = trial.linked("table")
        return self.is_current(trial), table.record["created"], table.name

    @cached_property
    def _versions(self) -> dict[tuple[object, str], list[tuple[bool, str, str]]]:
        """Each configuration's versions, the latest first. Trials of two versions are never averaged."""
        versions = defaultdict(set)
        for trial in self.trials:
            versions[_subject(trial), self.plain_name(trial)].add(self._version_of(trial))
        return {key: sorted(found, reverse=True) for key, found in versions.items()}

    def match_of(self, trial: Artifact) -> Match:
        """The trial's match. It may have none if `trials` was loaded in an older version than `matches`."""
        return self._matches.get(trial) or Match(trial, False, [({}, trial)])

    @cached_property
    def _matches(self) -> dict[Artifact, Match]:
        return {match.trial: match for match in self.matches.shown}

    def is_current(self, trial: Artifact) -> bool:
        return self.match_of(trial).is_current

    def leaks_used(self, trial: Artifact) -> list[str]:
        """The columns that it was trained on, and that today's audit excludes in every fold."""
        excluded = self.audit_of(trial)["excluded"]
        return [name for name in trial.linked("selection").record["columns"] if name in excluded]

    def exported_trial(self, trials: list[Artifact]) -> Artifact:
        """The trial to export: the first that uses no column which another fold took for a leak."""
        disputed = self.audit_of(trials[0])["excluded_in_some_folds"].keys()
        clean = (
            trial
            for trial in trials
            if not disputed & set(trial.linked("selection").record["columns"])
        )
        return next(clean, trials[0])

    def audit_of(self, table_or_trial: Artifact) -> Record:
        """What today's audits found, for its dataset and task."""
        return self._audit_summaries[_subject(table_or_trial)]

    @cached_property
    def _audit_summaries(self) -> dict[tuple[str, str], Record]:
        return {_subject(table): audit_summary(self.audits_of(table)) for table in self.tables}

    @cached_property
    def _splits(self) -> set[str]:
        return {trial.record["about"]["split"] for trial in self.trials}

    def audits_of(self, table: Artifact) -> list[Artifact]:
        """The audits of the folds that this table's shown trials ran in, or all if there are no trials."""
        audits = [audit for audit in self.audits if table_of(audit) == table]
        used = {trial.linked("selection").linked("audit") for trial in self.trials}
        return [audit for audit in audits if audit in used] or audits

    def timing_of(self, trial: Artifact) -> Artifact | None:
        return self._by_trial[0].get(trial.name)

    def further_tests_of(self, trial: Artifact) -> Record:
        """The merged records of the trial's robustness tests and controls."""
        tests = (*self.robustness_tests, *self.controls)
        of_trial = (test.record for test in tests if test.record["trial"] == trial.name)
        return {key: value for record in of_trial for key, value in record.items()}

    def curve_of(self, trial: Artifact) -> Artifact | None:
        return self._by_trial[1].get(trial.name)

    def readings_of(self, trial: Artifact) -> dict[str, Reading]:
        """The trial's energy readings by phase, in the order in which they happen."""
        steps = (trial.linked("selection"), trial.linked("balance"), trial, self.timing_of(trial))
        phases = (item for step in steps if step for item in step.record["phases"].items())
        return {phase: Reading.from_json(reading) for phase, reading in phases}

    def costs_of(self, trial: Artifact) -> dict[str, Cost]:
        readings = self.readings_of(trial)
        return {
            phase: self.energy_model(reading.machine).cost(reading)
            for phase, reading in readings.items()
        }

    def energy_model(self, machine: str) -> EnergyModel:
        if machine not in self._energy_models:
            self._energy_models[machine] = energy_model_of(
                self.tables[0].store, self.settings.energy, machine
            )
        return self._energy_models[machine]

    @cached_property
    def _energy_models(self) -> dict[str, EnergyModel]:
        return {}

    @cached_property
    def _by_trial(self) -> tuple[dict[str, Artifact], ...]:
        kinds = (self.timings, self.curves)
        return tuple({artifact.record["trial"]: artifact for artifact in kind} for kind in kinds)
