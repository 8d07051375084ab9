"""Pick the stored trials that a report shows: those of the current data and settings.

A trial of other code, libraries or device is shown until a newer one replaces it.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from floodwatch.config.model_registry import MODELS
from floodwatch.config.schema import Settings
from floodwatch.config.search import Changes
from floodwatch.engine.store import Artifact
from floodwatch.ml.balancing.registry import BALANCERS
from floodwatch.ml.selection.registry import SELECTORS
from floodwatch.study.data.audits import AuditFold
from floodwatch.study.data.folds import SplitTable
from floodwatch.study.evaluation.equivalence import has_same_settings, is_same_table
from floodwatch.study.planning.choices import TRAINING_PIPELINES, Choice, split_of, variants_of
from floodwatch.study.planning.steps import choice_of, fold_steps, planned_trial_step
from floodwatch.study.pruning import FAILURES, TRIALS
from floodwatch.study.training.trials import failure_of

log = logging.getLogger(__name__)

_MADE_FROM = {
    TRIALS: ("selection", "balance"),
    FAILURES: ("selection", "balance"),
    "selections": ("audit",),
    "balances": ("generators",),
    "synthetic_rows": ("generators",),
    "audits": ("fold",),
    "folds": ("table",),
    "tables": ("dataset",),
}
_REPORT_ORDER = ("dataset", "task", "split", "model", "selector", "balancer", "seed", "fold")


@dataclass(frozen=True)
class Match:
    """A trial that is shown. Of a search, it is the variant that did best on tuning rows."""

    trial: Artifact
    is_current: bool  # Whether today's code, libraries and device made it.
    variants: list[tuple[Changes, Artifact]]  # All that were tried in its place, failed ones too.


@dataclass(frozen=True)
class Matches:
    shown: list[Match]
    # The finished trials that differ from those shown in `features.keep_leaks` alone.
    with_other_leak_setting: list[Match]
    hidden: int  # The study's other finished trials.

    @classmethod
    def of(
        cls, trials: Iterable[Artifact], tables: list[Artifact], settings: Settings
    ) -> "Matches":
        stored = whole_trials(trials)
        shown = match_trials(stored, tables, settings)
        others = set(stored) - {match.trial for match in shown}
        twins = match_trials(others, tables, settings, other_leak_setting=True)
        finished = [match for match in twins if not has_failed(match.trial)]
        return cls(shown, finished, sum(not has_failed(trial) for trial in others))

    @property
    def needed(self) -> list[Artifact]:
        """The trials that must stay stored for these matches, a search's losers included."""
        matches = (*self.shown, *self.with_other_leak_setting)
        return list(dict.fromkeys(trial for match in matches for _, trial in match.variants))


def models_of_earlier_versions(
    trials: Iterable[Artifact], tables: list[Artifact], models: Collection[str], settings: Settings
) -> set[str]:
    """Those of these models that each table shows an earlier version's trial of."""
    stored = whole_trials(trial for trial in trials if choice_of(trial).model in models)
    found = set(models)
    for table in tables:
        matches = match_trials(stored, [table], settings)
        found &= {choice_of(match.trial).model for match in matches if not match.is_current}
    return found


def has_failed(trial: Artifact) -> bool:
    return "error" in trial.record


def validation_score(trial: Artifact) -> float:
    return trial.record["validation"]["summary"]["macro_f1"]


def tuning_score(trial: Artifact) -> float:
    """The score that ranks a search's variants. Version 0.1 has it under validation."""
    return trial.record["tuning" if "tuning" in trial.record else "validation"]["summary"][
        "macro_f1"
    ]


def whole_trials(trials: Iterable[Artifact]) -> list[Artifact]:
    """The trials whose inputs are all still stored. A damaged artifact is removed."""
    present: dict[Artifact, bool] = {}

    def is_whole(artifact: Artifact) -> bool:
        if artifact not in present:
            links = _MADE_FROM.get(artifact.name.partition("/")[0], ())
            present[artifact] = artifact.exists() and all(
                is_whole(artifact.linked(link)) for link in links if link in artifact.record
            )
        return present[artifact]

    stored = [trial for trial in dict.fromkeys(trials) if trial.exists()]
    whole = list(filter(is_whole, stored))
    if lost := len(stored) - len(whole):
        log.warning(
            "%d trials are not shown, as a step that they were made from is missing. "
            "Running their pipeline builds it again.",
            lost,
        )
    return whole


def match_trials(
    trials: Collection[Artifact],
    tables: Iterable[Artifact],
    settings: Settings,
    other_leak_setting: bool = False,
) -> list[Match]:
    """Find the trials to show; with `other_leak_setting`, those of the other `features.keep_leaks`."""
    matches: list[Match] = []
    their_tables = {trial.linked("table") for trial in trials}
    for table in tables:
        leaks_kept = table.record["about"]["leaks_kept"] != other_leak_setting
        alike = {
            candidate.name
            for candidate in their_tables
            if is_same_table(candidate, table, leaks_kept)
        }
        splits = {split_of(table, pipeline, settings) for pipeline in TRAINING_PIPELINES}
        by_place = defaultdict(list)
        for trial in trials:
            about = trial.record["about"]
            if trial.record["table"] in alike and _is_known(choice_of(trial), settings):
                by_place[choice_of(trial), about["split"], about["seed"], about["fold"]].append(
                    trial
                )
        for (choice, split, seed, number), stored in by_place.items():
            # Version 0.1 called the cut of each label `time`.
            if split in splits or (split == "time_per_label" and "time" in splits):
                for fold in fold_steps(table, settings, split, seed)[number : number + 1]:
                    matches += _matches_in(fold, choice, stored, settings)
    return sorted(
        matches, key=lambda match: [match.trial.record["about"][key] for key in _REPORT_ORDER]
    )


def _is_known(choice: Choice, settings: Settings) -> bool:
    is_model = choice.model in MODELS or choice.model in settings.own_models
    return is_model and choice.selector in SELECTORS and choice.balancer in BALANCERS


def _matches_in(
    fold: SplitTable, choice: Choice, stored: list[Artifact], settings: Settings
) -> Iterator[Match]:
    """Today's trial in this place; or if it is missing or failed, the latest that finished."""
    locate, variants = fold.table.store.locate, variants_of(choice, settings)
    audit = locate(AuditFold(locate(fold), settings.features.audit))
    current = []
    for variant in variants:
        trial = locate(planned_trial_step(audit, variant, settings))
        current += [
            (variant.changes, found) for found in (trial, failure_of(trial)) if found in stored
        ]
    if len(current) >= len(variants):
        winner = _best(current)
        yield Match(winner, True, current)
        if not has_failed(winner):
            return
    others = set(stored) - {trial for _, trial in current}
    earlier = []
    for variant in variants:
        alike = [
            trial for trial in others if has_same_settings(trial, fold, audit, variant, settings)
        ]
        if not alike:
            return
        latest = max(
            alike, key=lambda trial: (not has_failed(trial), trial.record["created"], trial.name)
        )
        earlier.append((variant.changes, latest))
    if not has_failed(winner := _best(earlier)):
        yield Match(winner, False, earlier)


def _best(variants: list[tuple[Changes, Artifact]]) -> Artifact:
    finished = [trial for _, trial in variants if not has_failed(trial)]
    return max(finished, key=tuning_score) if finished else variants[0][1]
