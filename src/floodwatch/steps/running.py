"""Run the trials of some lines of work, and list those that a study holds."""

from collections.abc import Iterable

from floodwatch.config.schema import Settings
from floodwatch.errors import UserError
from floodwatch.steps.jobs import attempt_trial, run_steps
from floodwatch.steps.work import Choice, cores_of, entry_of, planned, trial_step
from floodwatch.storage.store import Artifact, Store


def run_trials(
    store: Store,
    selections: list[Artifact],
    balances: list[Artifact],
    settings: Settings,
    work: list[Choice],
) -> None:
    audits = list(dict.fromkeys(selection.linked("audit") for selection in selections))
    for model in dict.fromkeys(choice.model for choice in work):
        chosen = [choice for choice in work if choice.model == model]
        steps = [trial_step(*place) for place in planned(audits, settings, chosen)]
        if not {each for step in steps for each in (step.selection, step.balance)} <= {
            *selections,
            *balances,
        }:
            raise UserError(
                "The loaded selections or rows are of other settings. Run the steps that make them too."
            )
        balancers = {choice.balancer for choice in chosen} - {"none"}
        title = (
            f"{model} + {min(balancers)}"
            if len(balancers) == len({c.balancer for c in chosen}) == 1
            else model
        )
        run_steps(
            title,
            store,
            steps,
            cores_of(settings),
            entry_of(model, settings).threaded,
            attempt_trial,
        )


def stored_trials(store: Store, shelves: Iterable[str]) -> list[Artifact]:
    """Finished and failed ones. A GAN's trials are on its shelf, and all others on their model's."""
    return [
        trial
        for name in shelves
        for kind in ("trials", "failures")
        for trial in store.shelved(f"{kind}/{name}")
    ]
