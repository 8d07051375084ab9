"""Kedro hooks: check a run's settings, hold its lease and workers, and set its exit status."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from pathlib import Path
from typing import Any

import click
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog, DatasetError
from kedro.pipeline import Node, Pipeline

from floodwatch.energy.calibration_file import load_calibration
from floodwatch.engine.leases import Lease
from floodwatch.engine.store import Artifact, Jobs, Step
from floodwatch.errors import UserError
from floodwatch.files.filesystems import is_storage_error, storage_error
from floodwatch.kedro_ext.catalog import pipeline_named, settings_in, training_pipelines_in
from floodwatch.kedro_ext.partial_runs import LastParameters, pin_versions
from floodwatch.kedro_ext.real_results import refuse_to_replace_real_results
from floodwatch.study.evaluation.matching import has_failed
from floodwatch.study.planning.choices import check_names, check_served
from floodwatch.study.planning.plan import describe_plan, rows_of_pipelines, seconds_of
from floodwatch.study.session import executor_of, working_in

_LONG_RUN_SECONDS = 120


class TrialsFailedError(click.ClickException):
    """Some trials failed. The others finished, and the report was written."""


class StudyHooks:
    def __init__(self) -> None:
        self._held = ExitStack()  # The leases and workers of the run under way.

    @hook_impl
    def after_context_created(self) -> None:
        """Quiet Kedro's log of each load and save, unless the user has configured logging."""
        if os.environ.get("KEDRO_LOGGING_CONFIG") or Path("conf/logging.yml").exists():
            return
        logging.getLogger("kedro").setLevel(logging.CRITICAL)
        log = logging.getLogger("floodwatch")
        log.setLevel(logging.INFO)
        log.handlers, log.propagate = [logging.StreamHandler()], False

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: DataCatalog
    ) -> None:
        if "ThreadRunner" in run_params["runner"] or "ParallelRunner" in run_params["runner"]:
            # Energy is metered by process, and two nodes at once would each take all the cores.
            raise UserError(
                "floodwatch runs its jobs in parallel itself: leave out --runner, and set --params cores=N."
            )
        settings = settings_in(catalog)
        load_calibration(settings.energy)
        check_names(settings)
        # `pipeline` may be a few nodes of what was asked for, and `models` is about the whole.
        whole = pipeline_named(run_params["pipeline_names"])
        check_served(settings, training_pipelines_in(whole))
        if lacking := [name for name in pipeline.inputs() if name not in catalog]:
            raise UserError(
                f"A node takes {lacking[0]!r}, which is in neither the catalog nor the parameters."
            )
        if "datasets" in pipeline.all_outputs():
            refuse_to_replace_real_results(settings, catalog)
        self._pipeline, self._executor = pipeline, executor_of(settings)
        self._failed: set[Artifact] = set()
        self._is_publishing = self._exported = False
        self._held.close()
        with ExitStack() as held:  # Released at once if a check fails, as no hook follows that.
            held.enter_context(working_in(catalog.load("store"), settings))
            self._last_parameters = LastParameters(catalog)
            if run_params["load_versions"]:
                pin_versions(run_params["load_versions"], pipeline, catalog)
            else:
                self._last_parameters.check(pipeline, whole, run_params["runtime_params"] or ())
            self._held = held.pop_all()
        if command := click.get_current_context(silent=True):
            command.with_resource(self._closing())

    @contextmanager
    def _closing(self) -> Iterator[None]:
        """Release the lease and the workers after Ctrl-C, for which Kedro calls no hook."""
        try:
            with self._held:
                yield
        except KeyboardInterrupt:
            click.echo("\nFinished work is kept, and the same command goes on from here.", err=True)
            raise

    @hook_impl
    def before_node_run(self, node: Node, catalog: DataCatalog) -> None:
        self._executor.upcoming = lambda: self._jobs_after(node, catalog)
        if "publishing" in node.tags and not self._is_publishing:
            # One run publishes at a time, or the results could be of one and the page of another.
            lease = Lease(catalog.load("store"), "publishing").take(after=["publishing"])
            self._held.callback(lease.release)
            self._is_publishing = True

    def _jobs_after(self, node: Node, catalog: DataCatalog) -> Jobs:
        """The jobs of the run's next nodes whose inputs are ready already."""
        jobs: dict[Artifact, Step] = {}
        if getattr(node.func, "jobs_of", None):
            peers = next(group for group in self._pipeline.grouped_nodes if node in group)
            for peer in peers[peers.index(node) + 1 :]:
                if jobs_of := getattr(peer.func, "jobs_of", None):
                    stand_in = copy(peer)
                    stand_in.func = jobs_of
                    outputs = stand_in.run({name: catalog.load(name) for name in peer.inputs})
                    jobs |= outputs[peer.outputs[0]]
        return jobs

    @hook_impl
    def after_node_run(self, node: Node, outputs: dict[str, Any]) -> None:
        self._last_parameters.note(node)
        if "training" in node.tags and training_pipelines_in(Pipeline([node])):
            self._failed.update(
                trial for trials in outputs.values() for trial in trials if has_failed(trial)
            )
        if "detector" in outputs:
            self._exported = bool(outputs["detector"])
        if "plan" in outputs:
            plan = rows_of_pipelines(outputs["plan"], training_pipelines_in(self._pipeline))
            if seconds_of(plan, self._executor) > _LONG_RUN_SECONDS:
                click.echo(f"\n{describe_plan(plan, self._executor)}\n", err=True)

    @hook_impl
    def after_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: Any
    ) -> None:
        self._held.close()
        exports, lines = "detector" in pipeline.all_outputs(), []
        if self._exported:
            lines.append(f"Detector: {catalog['detector'].address}")
        elif exports and catalog.exists("detector"):
            lines.append(
                f"This run exported nothing. {catalog['detector'].address} is from an earlier run."
            )
        if "report" in pipeline.all_outputs():
            lines.append(f"Report: {catalog['report'].address}/report.html")
        if lines:
            click.echo("\n".join(["", *lines]))
        if self._failed:
            reasons = {
                f"{trial.record['about']['model']}: {trial.record['error']}"
                for trial in self._failed
            }
            raise TrialsFailedError(
                f"{len(self._failed)} trials failed; the next run tries them again.\n"
                + "\n".join(sorted(reasons)[:5])
            )
        if exports and not self._exported and "export" in (run_params["pipeline_names"] or ()):
            raise UserError(
                "Nothing was exported. Train first, as with models=bagdt, or name a model that is "
                "not recommended with export.model."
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
