"""Everything that a report is made from."""

from dataclasses import dataclass
from functools import cached_property

from floodwatch.config.schema import Settings
from floodwatch.energy.pricing import Cost, Tariff
from floodwatch.energy.recorder import Reading
from floodwatch.steps.matching import has_failed
from floodwatch.steps.timings import tariff_of
from floodwatch.storage.store import Artifact, Record

Groups = dict[str, list[Artifact]]  # Trials, by the name of their configuration.


def about(trials: list[Artifact]) -> dict[str, str]:
    """What the trials of one configuration have in common."""
    return trials[0].record["about"]


@dataclass(frozen=True)
class Findings:
    settings: Settings
    tables: list[Artifact]
    audits: list[Artifact]
    trials: list[Artifact]  # Those that match the settings, failed ones included.
    other_trials: list[Artifact]
    timings: list[Artifact]
    challenges: list[Artifact]
    curves: list[Artifact]
    qualities: list[Artifact]
    generators: list[Artifact]

    @property
    def datasets(self) -> list[Artifact]:
        return list(dict.fromkeys(table.linked("dataset") for table in self.tables))

    @property
    def finished(self) -> list[Artifact]:
        return [trial for trial in self.trials if not has_failed(trial)]

    def configurations(self, table: Artifact) -> dict[str, list[Artifact]]:
        """The table's finished trials, by model, selector and balancer."""
        groups: dict[str, list[Artifact]] = {}
        for trial in self.finished:
            if trial.record["table"] == table.name:
                groups.setdefault(self.name_of(trial), []).append(trial)
        return groups

    def name_of(self, trial: Artifact) -> str:
        """Such as `bagdt + pso + smote`. The selector `all` and the balancer `none` go unsaid."""
        own = trial.record["about"]
        parts = (own["model"], own["selector"], own["balancer"])
        name = " + ".join(part for part in parts if part not in ("all", "none"))
        return f"{name} ({own['split']})" if self._splits > {own["split"]} != {"folds"} else name

    @cached_property
    def _splits(self) -> set[str]:
        return {trial.record["about"]["split"] for trial in self.trials}

    def audits_of(self, table: Artifact) -> list[Artifact]:
        return [each for each in self.audits if each.linked("fold").record["table"] == table.name]

    def timing_of(self, trial: Artifact) -> Artifact | None:
        return self._by_trial[0].get(trial.name)

    def challenges_of(self, trial: Artifact) -> Record:
        """What all its harder tests recorded."""
        own = (each.record for each in self.challenges if each.record["trial"] == trial.name)
        return {key: value for record in own for key, value in record.items()}

    def curve_of(self, trial: Artifact) -> Artifact | None:
        return self._by_trial[1].get(trial.name)

    def readings_of(self, trial: Artifact) -> dict[str, Reading]:
        """By phase, in the order in which they happen."""
        steps = (trial.linked("selection"), trial.linked("balance"), trial, self.timing_of(trial))
        phases = (item for step in steps if step for item in step.record["phases"].items())
        return {phase: Reading.from_json(reading) for phase, reading in phases}

    def costs_of(self, trial: Artifact) -> dict[str, Cost]:
        readings = self.readings_of(trial)
        return {phase: self.tariff(each.machine).cost(each) for phase, each in readings.items()}

    def tariff(self, machine: str) -> Tariff:
        if machine not in self._tariffs:
            self._tariffs[machine] = tariff_of(self.tables[0].store, self.settings.energy, machine)
        return self._tariffs[machine]

    @cached_property
    def _tariffs(self) -> dict[str, Tariff]:
        return {}

    @cached_property
    def _by_trial(self) -> tuple[dict[str, Artifact], ...]:
        kinds = (self.timings, self.curves)
        return tuple({each.record["trial"]: each for each in kind} for kind in kinds)
