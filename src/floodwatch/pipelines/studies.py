"""Open the study in the current folder as `kedro run` would, for the commands that work on one."""

from pathlib import Path
from typing import Any

from kedro.framework.session import KedroSession
from kedro.framework.startup import bootstrap_project
from kedro.io import DataCatalog
from kedro.utils import find_kedro_project
from omegaconf import OmegaConf

from floodwatch.errors import UserError


def open_catalog(environment: str | None, params: str = "") -> DataCatalog:
    study = find_kedro_project(Path.cwd())
    if study is None:
        raise UserError(
            "This folder is not a study. Make one with `floodwatch init DIR`, and run this in it."
        )
    pairs = [pair.strip() for pair in params.split(",") if pair.strip()]
    if not all("=" in pair for pair in pairs):
        raise UserError("--params takes name=value pairs, joined by commas.")
    given: Any = OmegaConf.to_container(OmegaConf.from_dotlist(pairs))
    bootstrap_project(study)
    with KedroSession.create(study, env=environment, runtime_params=given) as session:
        return session.load_context().catalog  # type: ignore[attr-defined]
