"""Check the settings before any data loads, and end a run with its report and its status."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog, DatasetError, MemoryDataset
from kedro.pipeline import Pipeline

from floodwatch.config.validation import validate_settings
from floodwatch.energy.calibration_file import load_calibration
from floodwatch.errors import UserError
from floodwatch.pipelines.real_results import refuse_to_replace_real_results
from floodwatch.steps.forecast import forecast
from floodwatch.steps.matching import choice_of, has_failed
from floodwatch.steps.running import without_earlier_models, working_in
from floodwatch.steps.work import (
    with_splits_for_captures,
    work_of_run,
)
from floodwatch.storage.files import is_storage_error, storage_error
from floodwatch.storage.leases import Lease

_LONG_RUN_SECONDS = 120


class TrialsFailedError(click.ClickException):
    """Some trials failed. The others finished, and the report was written."""


class StudyHooks:
    _trains = _must_export = _only_exports = _exported = False

    def __init__(self) -> None:
        self._held = ExitStack()  # What the run under way must give up when it ends.

    @hook_impl
    def after_context_created(self) -> None:
        """Kedro logs each load and save, and repeats every error. Our steps say what matters."""
        if os.environ.get("KEDRO_LOGGING_CONFIG") or Path("conf/logging.yml").exists():
            return
        logging.getLogger("kedro").setLevel(logging.CRITICAL)
        log = logging.getLogger("floodwatch")
        log.setLevel(logging.INFO)
        log.handlers, log.propagate = [logging.StreamHandler()], False

    @hook_impl
    def before_pipeline_run(self, run_params: dict[str, Any], catalog: DataCatalog) -> None:
        settings = validate_settings(catalog.load("parameters"))
        load_calibration(settings.energy)
        named = set(run_params["pipeline_names"] or ["__default__"])
        work_of_run(settings, named)  # It checks the names before any file is looked at.
        refuse_to_replace_real_results(settings, catalog)
        store = catalog.load("store")
        settings = with_splits_for_captures(settings, store.credentials)
        work = work_of_run(settings, named)
        self._only_exports, self._exported = named <= {"report", "export"}, False
        self._trains = bool(work) and not named <= {"ingest", "preprocess"}
        self._must_export = "export" in named
        for name, value in (("settings", settings), ("work", work)):
            catalog[name] = MemoryDataset(value, copy_mode="assign")
        self._held.close()
        self._held.enter_context(working_in(store, settings))
        if command := click.get_current_context(silent=True):
            command.with_resource(self._closing())

    @contextmanager
    def _closing(self) -> Iterator[None]:
        """Kedro calls no hook after Ctrl-C."""
        try:
            with self._held:
                yield
        except KeyboardInterrupt:
            click.echo("\nFinished work is kept, and the same command goes on from here.", err=True)
            raise

    @hook_impl
    def after_node_run(self, catalog: DataCatalog, outputs: dict[str, Any]) -> None:
        """Once the tables' sizes are known, and before the long work, say how long that will be."""
        if "findings" in outputs:
            # Two runs take turns from here, or the results could be of one and the page of the other.
            lease = Lease(catalog.load("store"), "publishing").take(after=["publishing"])
            self._held.callback(lease.release)
        if "detector" in outputs:
            self._exported = bool(outputs["detector"])
        if "tables" in outputs and self._only_exports:
            work = without_earlier_models(
                catalog.load("work"), outputs["tables"], catalog.load("settings")
            )
            catalog["work"] = MemoryDataset(work, copy_mode="assign")
        if "tables" in outputs and self._trains:
            expected = forecast(outputs["tables"], catalog.load("settings"), catalog.load("work"))
            if expected.seconds > _LONG_RUN_SECONDS:
                click.echo(f"\n{expected}\n", err=True)

    @hook_impl
    def after_pipeline_run(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        self._held.close()
        if "report" in pipeline.all_outputs():
            self._announce(pipeline, catalog)
        if self._must_export and "detector" in pipeline.all_outputs() and not self._exported:
            raise UserError(
                "Nothing was exported. Train first, as with models=bagdt, or name a model that is "
                "not recommended with export.model."
            )

    def _announce(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        detector: Any = catalog["detector"]
        if self._exported:
            click.echo(f"\nDetector: {detector.address}", nl=False)
        elif "detector" in pipeline.all_outputs() and detector.exists():
            click.echo(
                f"\nThis run exported nothing. {detector.address} is from an earlier run.", nl=False
            )
        click.echo(f"\nReport: {catalog['report'].address}/report.html")  # type: ignore[attr-defined]
        work = catalog.load("work")
        failed = [
            each for each in catalog.load("trials") if has_failed(each) and choice_of(each) in work
        ]
        if failed:
            reasons = {
                f"{each.record['about']['model']}: {each.record['error']}" for each in failed
            }
            raise TrialsFailedError(
                f"{len(failed)} trials failed; the next run tries them again.\n"
                + "\n".join(sorted(reasons)[:5])
            )

    @hook_impl
    def on_pipeline_error(self, error: Exception) -> None:
        self._held.close()
        # A dataset wraps what it raises, and would turn a short message into a traceback.
        cause: BaseException | None = error
        while isinstance(cause, DatasetError):
            cause = cause.__cause__
        if isinstance(cause, UserError) and cause is not error:
            raise cause
        if is_storage_error(cause):
            raise storage_error(cause)
