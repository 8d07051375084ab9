from typing import Any

import pandas as pd

from floodwatch.config.sections import settings_from
from floodwatch.engine.store import Artifact, Jobs, Step
from floodwatch.errors import UserError
from floodwatch.ml.balancing.registry import GANS
from floodwatch.pipelines.training.nodes import OUT_OF_STEP, in_audits
from floodwatch.study.evaluation.synthetic_rows import AugmentedTable
from floodwatch.study.planning.choices import GAN_PIPELINE
from floodwatch.study.planning.steps import balance_step, generator_step
from floodwatch.study.session import executor_of
from floodwatch.study.training.generators import TrainGenerators, stack_jobs, unpack_stacks
from floodwatch.tables.conversion import ROWS_FILE


def generator_stacks(gan: str, **inputs: Any) -> Jobs:
    return stack_jobs(_generator_jobs(gan, **inputs))


def train_generators(
    gan: str, plan: pd.DataFrame, audits: list[Artifact], **params: Any
) -> list[Artifact]:
    """The GAN's generators for the rare classes of each planned fold."""
    jobs = _generator_jobs(gan, plan, audits, **params)
    stacks = stack_jobs(jobs)
    executor_of(settings_from(params)).run(f"{gan} generators", stacks)
    unpack_stacks(stacks)
    return list(jobs)


def generate_rows(
    gan: str, plan: pd.DataFrame, generators: list[Artifact], **params: Any
) -> list[Artifact]:
    """Synthetic rows of the rare classes, from each fold's generators."""
    settings = settings_from(params)
    jobs: dict[Artifact, Step] = {}
    audits = [trained.linked("audit") for trained in generators]
    for audit, choice in in_audits(audits, plan, GAN_PIPELINE, balancer=[gan]):
        if audit.store.locate(generator_step(audit, choice, settings)) not in generators:
            raise UserError(OUT_OF_STEP)
        jobs |= audit.store.jobs([balance_step(audit, choice, settings)])
    return executor_of(settings).run(f"{gan} rows", jobs)


def export_augmented(trials: list[Artifact]) -> tuple[list[Artifact], dict[str, bytes]]:
    """Each GAN's real and synthetic rows of the first seed and fold, also as a plain file."""
    tables = {}
    for trial in trials:
        about = trial.record["about"]
        if about["balancer"] in GANS and about["seed"] == about["fold"] == 0:
            name = "augmented/{dataset}_{task}_{balancer}.parquet".format(**about)
            tables[name] = trial.store.ensure(AugmentedTable(trial.linked("balance")))
    return list(tables.values()), {name: table.read(ROWS_FILE) for name, table in tables.items()}


def _generator_jobs(
    gan: str, plan: pd.DataFrame, audits: list[Artifact], **params: Any
) -> dict[Artifact, TrainGenerators]:
    settings = settings_from(params)
    places = in_audits(audits, plan, GAN_PIPELINE, balancer=[gan])
    return audits[0].store.jobs(generator_step(audit, choice, settings) for audit, choice in places)
