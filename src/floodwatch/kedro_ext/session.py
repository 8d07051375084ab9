"""The session of `kedro run`. It accepts nodes' short names, and gives short errors for wrong ones."""

from typing import Any

from kedro.framework.session import KedroSession
from kedro.pipeline import Pipeline

from floodwatch.errors import UserError, suggest
from floodwatch.kedro_ext.catalog import pipeline_named

_NODE_OPTIONS = ("node_names", "from_nodes", "to_nodes")
_OTHER_FILTERS = {
    "tags": "tags",
    "from_inputs": "from_inputs",
    "to_outputs": "to_outputs",
    "namespaces": "node_namespaces",
}


class StudySession(KedroSession):
    def run(self, pipeline_name: str | None = None, **options: Any) -> dict[str, Any]:  # type: ignore[override]
        if options.get("only_missing_outputs"):
            # It would skip a node whose output is of other data or settings.
            raise UserError("Leave out --only-missing-outputs: every run reuses all finished work.")
        pipeline = pipeline_named(
            [pipeline_name] if pipeline_name else options.get("pipeline_names")
        )
        for name in set(options.get("load_versions") or ()) - pipeline.datasets():
            entries = sorted(pipeline.all_outputs())
            raise UserError(
                f"--load-versions: there is no entry {name!r}. {suggest(name, entries)}"
            )
        for option in filter(options.get, _NODE_OPTIONS):
            options[option] = [
                full for name in options[option] for full in _full_names(name, pipeline)
            ]
        filters = {argument: options.get(option) for option, argument in _OTHER_FILTERS.items()}
        try:
            pipeline.filter(**filters, **{option: options.get(option) for option in _NODE_OPTIONS})
        except ValueError as error:
            raise UserError(str(error).partition("\n")[0]) from None
        return super().run(pipeline_name, **options)


def _full_names(name: str, pipeline: Pipeline) -> list[str]:
    """The nodes that a name stands for, such as `report.write_report` for `write_report`."""
    found = [node.name for node in pipeline.nodes if f".{node.name}".endswith(f".{name}")]
    if not found:
        short = dict.fromkeys(node.name.rpartition(".")[2] for node in pipeline.nodes)
        raise UserError(f"This pipeline has no node {name!r}. {suggest(name, short)}")
    return found
