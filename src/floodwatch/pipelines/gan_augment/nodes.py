from floodwatch.balancing.registry import GANS
from floodwatch.config.schema import Settings
from floodwatch.models.registry import MODELS
from floodwatch.sources.conversion import ROWS_FILE
from floodwatch.steps.generators import ensure_generators
from floodwatch.steps.made_rows import AugmentedTable
from floodwatch.steps.running import run_trials, stored_trials
from floodwatch.steps.work import (
    GAN_PIPELINE,
    Choice,
    balance_step,
    crew_of,
    generator_step,
    planned,
)
from floodwatch.storage.store import Artifact, Store


def train_gan(
    gan: str, store: Store, audits: list[Artifact], settings: Settings, work: list[Choice]
) -> tuple[list[Artifact], list[Artifact]]:
    """The generators, and the rows that they make."""
    places = list(planned(audits, settings, [choice for choice in work if choice.balancer == gan]))
    every = planned(audits, settings, [choice for choice in work if choice.balancer in GANS])
    own, ahead = ([generator_step(*place) for place in each] for each in (places, every))
    crew = crew_of(settings)
    generators = ensure_generators(store, own, ahead, crew)
    return generators, crew.run(f"{gan} rows", store, [balance_step(*place) for place in places])


def evaluate_gan(
    gan: str,
    store: Store,
    selections: list[Artifact],
    rows: list[Artifact],
    settings: Settings,
    work: list[Choice],
) -> list[Artifact]:
    # Where no class is rare there are no new rows, and a trial would only repeat `none`.
    grown = {each.record["audit"] for each in rows if each.record["made_rows"]}
    selections = [each for each in selections if each.record["audit"] in grown]
    run_trials(
        store,
        selections,
        rows,
        settings,
        [choice for choice in work if choice.balancer == gan],
        work,
    )
    return stored_trials(store, [gan])


def baselines(
    store: Store,
    selections: list[Artifact],
    balances: list[Artifact],
    settings: Settings,
    work: list[Choice],
) -> list[Artifact]:
    cheap = [
        choice for choice in work if choice.pipeline == GAN_PIPELINE and choice.balancer not in GANS
    ]
    run_trials(store, selections, balances, settings, cheap, work)
    return stored_trials(store, [*MODELS, *settings.own_models])


def export_augmented(
    store: Store, settings: Settings, *of_each_gan: list[Artifact]
) -> tuple[list[Artifact], dict[str, bytes]]:
    """The first seed's and fold's table of each GAN, as a catalog entry and as a plain file."""
    first = [
        rows
        for own in of_each_gan
        for rows in own
        if rows.record["made_rows"]
        and rows.record["about"]["seed"] == rows.record["about"]["fold"] == 0
    ]
    tables = crew_of(settings).run_alone("Augmented tables", store, map(AugmentedTable, first))
    name = "augmented/{dataset}_{task}_{balancer}.parquet"
    return tables, {name.format(**table.record["about"]): table.read(ROWS_FILE) for table in tables}
