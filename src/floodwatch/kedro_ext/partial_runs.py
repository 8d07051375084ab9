"""Keep a run of some nodes from using outputs that were made under other settings, unnoticed."""

import json
import logging
from collections.abc import Collection
from contextlib import suppress

from kedro.io import DataCatalog
from kedro.pipeline import Node, Pipeline

from floodwatch.config.sections import EXECUTOR
from floodwatch.engine.fingerprint import fingerprint
from floodwatch.errors import UserError, name_some
from floodwatch.files.filesystems import to_json, write_whole
from floodwatch.kedro_ext.versioned import VersionedFile

log = logging.getLogger(__name__)

# The plan takes these only for its estimates.
_ESTIMATED_FROM = ("model", "balancer", "selector", "device")
# They describe one run's trials, and are loaded in the same version as `trials`.
_WITH_TRIALS = (
    "tables",
    "audits",
    "matches",
    "timings",
    "robustness_tests",
    "qualities",
    "curves",
    "controls",
    "run_settings",
)


class LastParameters:
    """A hash of each parameter with which each node last ran. It is a file in the store."""

    def __init__(self, catalog: DataCatalog) -> None:
        self._catalog, self._store = catalog, catalog.load("store")
        self._path = f"{self._store.root}/published/parameters.json"
        self._of_nodes: dict[str, dict[str, str]] = {}
        with suppress(FileNotFoundError, ValueError):
            self._of_nodes = json.loads(self._store.filesystem.cat_file(self._path))

    def note(self, node: Node) -> None:
        if self._of_nodes.get(node.name) != (hashes := self._hashes(node)):
            self._of_nodes[node.name] = hashes
            write_whole(self._store.filesystem, {self._path: to_json(self._of_nodes)})

    def check(self, part: Pipeline, whole: Pipeline, given: Collection[str]) -> None:
        """Refuse a setting in `given` that only a node left out would act on. Warn of any other."""
        upstream = whole.to_nodes(*(node.name for node in part.nodes)) - part
        for node in upstream.nodes:
            last = self._of_nodes.get(node.name, {})
            changed = [
                name for name, now in self._hashes(node).items() if last.get(name, now) != now
            ]
            if not changed:
                continue
            message = (
                f"{node.name} last ran with other settings of {name_some(changed)}, and this run "
                f"leaves it out. To apply them, use --from-nodes={node.name}."
            )
            if any(name.partition(".")[0] in given for name in changed):
                raise UserError(message)
            log.warning("Note: %s", message)
            return

    def _hashes(self, node: Node) -> dict[str, str]:
        ignored = EXECUTOR + (_ESTIMATED_FROM if "planning" in node.tags else ())
        names = (name.removeprefix("params:") for name in node.inputs if name.startswith("params:"))
        return {
            name: fingerprint(repr(self._catalog.load(f"params:{name}")))
            for name in names
            if name not in ignored
        }


def pin_versions(versions: dict[str, str], pipeline: Pipeline, catalog: DataCatalog) -> None:
    """Check the entries that `--load-versions` names, and pin those that go with `trials`."""
    for name in versions:
        if not hasattr(catalog[name], "resolve_load_version"):
            raise UserError(
                f"--load-versions: {name} has no versions. For earlier results, name trials."
            )
    if "trials" not in versions:
        return
    # What this run works out from the pinned trials needs no pin.
    derived = pipeline.all_outputs() if "trials" in pipeline.inputs() else set()
    for name in set(_WITH_TRIALS) - derived - set(versions):
        if isinstance(dataset := catalog[name], VersionedFile):
            dataset.pin_if_saved(versions["trials"])
