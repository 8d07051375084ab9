from floodwatch.config.schema import Settings
from floodwatch.models.registry import OWN
from floodwatch.steps.running import run_trials, stored_trials
from floodwatch.steps.work import GAN_PIPELINE, Choice
from floodwatch.storage.store import Artifact, Store


def train(
    model: str,
    store: Store,
    selections: list[Artifact],
    balances: list[Artifact],
    settings: Settings,
    work: list[Choice],
) -> list[Artifact]:
    """Run a model's chosen trials, or those of the user's own models; list all that are stored."""
    models = list(settings.own_models) if model == OWN else [model]
    chosen = [
        choice for choice in work if choice.model in models and choice.pipeline != GAN_PIPELINE
    ]
    run_trials(store, selections, balances, settings, chosen, work)
    return stored_trials(store, models)
