from floodwatch.config.schema import Settings
from floodwatch.models.registry import MODELS
from floodwatch.steps.jobs import attempt_trial, run_steps
from floodwatch.steps.work import Choice, cores_of, trial_step
from floodwatch.storage.store import Artifact, Store


def train(
    model: str,
    store: Store,
    selections: list[Artifact],
    balances: list[Artifact],
    settings: Settings,
    work: list[Choice],
) -> list[Artifact]:
    """Run the model's chosen trials, and list all that the study holds of it."""
    steps = [
        trial_step(selection, balance, model, settings)
        for selection in selections
        for balance in balances
        if selection.record["audit"] == balance.record["audit"]
        and _choice(model, selection, balance) in work
    ]
    run_steps(model, store, steps, cores_of(settings), MODELS[model].threaded, attempt_trial)
    return store.shelved(f"trials/{model}") + store.shelved(f"failures/{model}")


def _choice(model: str, selection: Artifact, balance: Artifact) -> Choice:
    about = selection.record["about"] | balance.record["about"]
    return Choice(model, about["selector"], about["balancer"], about["seed"])
