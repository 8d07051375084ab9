"""Run the trials of some lines of work, and list those that a study holds."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from floodwatch.balancing.registry import GANS
from floodwatch.config.schema import Settings
from floodwatch.errors import UserError
from floodwatch.models.own import study_file_of
from floodwatch.steps.matching import choice_of, match_trials, whole_trials
from floodwatch.steps.trials import Trial
from floodwatch.steps.work import Choice, crew_of, planned, trial_step
from floodwatch.storage.files import short_storage_errors
from floodwatch.storage.leases import Lease
from floodwatch.storage.pruning import FAILURES, TRIALS
from floodwatch.storage.repair import verified
from floodwatch.storage.store import Artifact, Store


@contextmanager
def working_in(store: Store, settings: Settings) -> Iterator[None]:
    """Keep `floodwatch clean` away, ready the workers, and stop them however the work ends."""
    with short_storage_errors(), ExitStack() as stack:
        crew, lease = crew_of(settings), Lease(store, "running").take(after=["cleaning"])
        stack.callback(lease.release)
        stack.callback(crew.stop)
        if not lease.others(["running"]):
            store.discard_drafts()
        stack.enter_context(verified(store))
        if crew.cluster:
            files = (study_file_of(model.path) for model in settings.own_models.values())
            crew.cluster.prepare(store, lease.stem, set(filter(None, files)))
        yield


def run_trials(
    store: Store,
    selections: list[Artifact],
    balances: list[Artifact],
    settings: Settings,
    chosen: list[Choice],
    work: list[Choice],
) -> None:
    """Run the chosen trials. Workers that fall idle start on those of the run's other `work`."""
    audits = list(dict.fromkeys(selection.linked("audit") for selection in selections))

    def steps_of(choices: list[Choice]) -> Iterator[Trial]:
        return (trial_step(*place) for place in planned(audits, settings, choices))

    def ready() -> Iterator[Trial]:
        for step in steps_of(work):
            if step.selection.exists() and step.balance.exists():
                gan = step.about["balancer"] in GANS
                yield from [step] if step.balance.record["made_rows"] or not gan else []

    for model in dict.fromkeys(choice.model for choice in chosen):
        own = [choice for choice in chosen if choice.model == model]
        steps = list(steps_of(own))
        needed = {each for step in steps for each in (step.selection, step.balance)}
        if not needed <= {*selections, *balances}:
            raise UserError(
                "The loaded selections or rows are of other settings. Run the steps that make them too."
            )
        balancers = {choice.balancer for choice in own}
        is_named = len(balancers) == 1 and "none" not in balancers
        title = f"{model} + {min(balancers)}" if is_named else model
        crew_of(settings).run(title, store, steps, ready())


def without_earlier_models(
    work: list[Choice], tables: list[Artifact], settings: Settings
) -> list[Choice]:
    """Less the models that an earlier version trained. Exporting one does not train it again."""
    if not work:
        return work
    shelves = {*(choice.model for choice in work), *GANS}
    trials = whole_trials(stored_trials(tables[0].store, shelves))
    earlier = [
        {
            choice_of(match.trial).model
            for match in match_trials(trials, [table], settings)
            if not match.step
        }
        for table in tables
    ]
    return [choice for choice in work if not all(choice.model in models for models in earlier)]


def stored_trials(store: Store, shelves: Iterable[str]) -> list[Artifact]:
    """Finished and failed ones. A GAN's trials are on its shelf, and all others on their model's."""
    return [
        trial
        for name in shelves
        for kind in (TRIALS, FAILURES)
        for trial in store.shelved(f"{kind}/{name}")
    ]
