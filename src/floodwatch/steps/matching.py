"""Pick the stored trials that a report shows: those of the current data and settings.

A trial of other code, libraries or device is shown until a newer one replaces it.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from floodwatch.balancing.registry import BALANCERS
from floodwatch.config.schema import Settings
from floodwatch.config.search import Changes
from floodwatch.features.selection.registry import SELECTORS
from floodwatch.models.registry import MODELS
from floodwatch.steps.equivalence import has_same_settings, is_same_table
from floodwatch.steps.folds import SplitTable
from floodwatch.steps.trials import Trial, failure_of
from floodwatch.steps.work import (
    Choice,
    audit_step,
    fold_steps,
    splits_in_use,
    trial_step,
    variants_of,
)
from floodwatch.storage.pruning import FAILURES, TRIALS
from floodwatch.storage.store import Artifact

log = logging.getLogger(__name__)

_MADE_FROM = {
    TRIALS: ("selection", "balance"),
    FAILURES: ("selection", "balance"),
    "selections": ("audit",),
    "balances": ("generators",),
    "audits": ("fold",),
    "folds": ("table",),
    "tables": ("dataset",),
}
_REPORT_ORDER = ("dataset", "task", "split", "model", "selector", "balancer", "seed", "fold")


@dataclass(frozen=True)
class Match:
    """A trial that is shown. Of a search, it is the variant that did best on tuning rows."""

    trial: Artifact
    step: Trial | None  # What made it, if today's code did.
    variants: list[tuple[Changes, Artifact]]  # All that were tried in its place, failed ones too.


def choice_of(trial: Artifact) -> Choice:
    about = trial.record["about"]
    return Choice(
        about["model"], about["selector"], about["balancer"], about["seed"], about["split"]
    )


def has_failed(trial: Artifact) -> bool:
    return "error" in trial.record


def validation_score(trial: Artifact) -> float:
    return trial.record["validation"]["summary"]["macro_f1"]


def tuning_score(trial: Artifact) -> float:
    """Trials of version 0.1 were tuned on their validation rows."""
    return trial.record["tuning" if "tuning" in trial.record else "validation"]["summary"][
        "macro_f1"
    ]


def whole_trials(trials: Iterable[Artifact]) -> list[Artifact]:
    """Those that are stored with all that they were made from. A damaged step is removed."""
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
    """With `other_leak_setting`, those that differ in `features.keep_leaks` alone."""
    matches: list[Match] = []
    their_tables = {trial.linked("table") for trial in trials}
    for table in tables:
        leaks_kept = table.record["about"]["leaks_kept"] != other_leak_setting
        alike = {each.name for each in their_tables if is_same_table(each, table, leaks_kept)}
        by_place = defaultdict(list)
        for trial in trials:
            if trial.record["table"] in alike and _is_known(choice_of(trial), settings):
                by_place[choice_of(trial), trial.record["about"]["fold"]].append(trial)
        for (choice, number), stored in by_place.items():
            folds = fold_steps(table, settings, choice.split, choice.seed)
            if number < len(folds):
                matches += _matches_in(folds[number], choice, stored, settings)
    return sorted(
        matches, key=lambda match: [match.trial.record["about"][key] for key in _REPORT_ORDER]
    )


def _is_known(choice: Choice, settings: Settings) -> bool:
    splits = splits_in_use(settings)
    return (
        choice.model in (*MODELS, *settings.own_models)
        and choice.selector in SELECTORS
        and choice.balancer in BALANCERS
        # The two cuts in time are shown together, as version 0.1 called the second one `time`.
        and (choice.split in splits or (choice.split == "time_per_label" and "time" in splits))
    )


def _matches_in(
    fold: SplitTable, choice: Choice, stored: list[Artifact], settings: Settings
) -> Iterator[Match]:
    """Today's trial in this place; or if it is missing or failed, the latest that finished."""
    locate = fold.table.store.locate
    audit, variants = locate(audit_step(locate(fold), settings)), variants_of(settings, choice)
    steps, tried = {}, []
    for changes, variant in variants:
        step = trial_step(audit, choice, variant)
        for trial in {locate(step), failure_of(locate(step))}.intersection(stored):
            steps[trial] = step
            tried.append((changes, trial))
    if len(tried) >= len(variants):
        winner = _best(list(steps))
        yield Match(winner, steps[winner], tried)
        if not has_failed(winner):
            return
    others = sorted(
        set(stored) - set(steps),
        key=lambda trial: (not has_failed(trial), trial.record["created"], trial.name),
    )
    earlier = [
        (
            changes,
            [each for each in others if has_same_settings(each, fold, audit, choice, variant)],
        )
        for changes, variant in variants
    ]
    if all(alike for _, alike in earlier):
        latest = [(changes, alike[-1]) for changes, alike in earlier]
        if not has_failed(winner := _best([trial for _, trial in latest])):
            yield Match(winner, None, latest)


def _best(trials: list[Artifact]) -> Artifact:
    finished = [trial for trial in trials if not has_failed(trial)]
    return max(finished, key=tuning_score) if finished else trials[0]
