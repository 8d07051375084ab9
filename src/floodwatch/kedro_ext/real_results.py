"""Keep a run that names no data from replacing real results with simulated ones."""

import json
from contextlib import suppress
from typing import Any

import yaml
from kedro.io import DataCatalog, DatasetError

from floodwatch.config.schema import Settings
from floodwatch.errors import UserError, name_some

_UNREADABLE = (DatasetError, OSError, ValueError, LookupError, TypeError, yaml.YAMLError)


def refuse_to_replace_real_results(settings: Settings, catalog: DataCatalog) -> None:
    if settings.data.path or settings.datasets or settings.data.simulate:
        return
    if real := _real_datasets(catalog):
        raise UserError(
            f"This study holds results of {name_some(real)}, and this run names no data, so "
            "simulated traffic would replace them. Nothing was changed.\n"
            f"To go on with that data, add --params {_last_data(catalog)}, or set it in "
            "conf/base/parameters.yml.\n"
            "For simulated traffic, make another study with `floodwatch init DIR`, or replace "
            "these results with --params data.simulate=true."
        )


def _real_datasets(catalog: Any) -> list[str]:
    """The names of the real datasets behind the published results and the detector."""
    with suppress(*_UNREADABLE):
        results = catalog.load("results")
        if real := list(results["dataset"][~results["simulated"].astype(bool)].unique()):
            return real
        if results.empty:  # The last report matched no trial, but the store may hold many.
            datasets = {
                trial.linked("table").linked("dataset") for trial in catalog.load("stored_trials")
            }
            if real := sorted(
                {
                    dataset.record["dataset"]
                    for dataset in datasets
                    if not dataset.record["simulated"]
                }
            ):
                return real
    with suppress(*_UNREADABLE):
        trained_on = json.loads(catalog["detector"].read("detector.json"))["trained_on"]
        return [trained_on] if trained_on != "simulated traffic" else []
    return []


def _last_data(catalog: Any) -> str:
    with suppress(*_UNREADABLE):
        data = yaml.safe_load(catalog["report"].read("settings.yml"))["data"]
        if data["path"]:
            return ",".join(f"data.{key}={data[key]}" for key in ("path", "label") if data[key])
    return "data.path=PATH"
