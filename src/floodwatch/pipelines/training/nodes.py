from floodwatch.config.schema import Settings
from floodwatch.errors import UserError
from floodwatch.models.registry import OWN
from floodwatch.steps.jobs import attempt_trial, run_steps
from floodwatch.steps.work import Choice, cores_of, entry_of, planned, trial_step
from floodwatch.storage.store import Artifact, Store


def train(
    node: str,
    store: Store,
    selections: list[Artifact],
    balances: list[Artifact],
    settings: Settings,
    work: list[Choice],
) -> list[Artifact]:
    """Run a model's chosen trials, or those of the user's own models; list all that are stored."""
    audits = list(dict.fromkeys(selection.linked("audit") for selection in selections))
    stored = []
    for model in settings.own_models if node == OWN else [node]:
        chosen = [choice for choice in work if choice.model == model]
        steps = [trial_step(*place) for place in planned(audits, settings, chosen)]
        if not {given for step in steps for given in (step.selection, step.balance)} <= {
            *selections,
            *balances,
        }:
            raise UserError(
                "The loaded selections or balances are of other settings. Run preprocess too."
            )
        run_steps(
            model,
            store,
            steps,
            cores_of(settings),
            entry_of(model, settings).threaded,
            attempt_trial,
        )
        stored += store.shelved(f"trials/{model}") + store.shelved(f"failures/{model}")
    return stored
