from typing import Any

import pandas as pd
from kedro.pipeline import Node, Pipeline

from floodwatch.config.sections import settings_from
from floodwatch.engine.store import Artifact
from floodwatch.pipelines.wiring import TRIAL_SETTINGS, inputs
from floodwatch.study.planning.plan import make_plan


def plan_trials(
    audits: list[Artifact], stored_trials: list[Artifact], **params: Any
) -> pd.DataFrame:
    """A row for each trial of each training pipeline: whether it is done, and its rough cost."""
    return make_plan(audits, stored_trials, settings_from(params))


def create_pipeline() -> Pipeline:
    chosen = ("models", "selectors", "balancers", "seeds", "export.model")
    wiring = inputs("audits", "stored_trials", params=(*chosen, *TRIAL_SETTINGS))
    return Pipeline([Node(plan_trials, wiring, "plan", name="plan_trials", tags="planning")])
