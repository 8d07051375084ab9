"""`floodwatch clean`: prune old versions of the manifests, and what only they needed."""

import shutil
from dataclasses import dataclass
from typing import Any

from kedro.framework.project import pipelines

from floodwatch.engine.leases import Lease
from floodwatch.engine.store import CHECKPOINTS, Store
from floodwatch.errors import UserError
from floodwatch.files.filesystems import short_storage_errors
from floodwatch.kedro_ext.catalog import open_catalog
from floodwatch.kedro_ext.versioned import ManifestDataset, VersionedFile
from floodwatch.study.pruning import Inventory, is_trial

_REPORTED = "reported_trials"


@dataclass(frozen=True)
class Cleaned:
    versions: int
    artifacts: int
    freed_bytes: int
    kept_bytes: int
    other_trials: int  # Finished ones that stay, though no kept report shows them.


def clean_study(environment: str | None, keep: int, other_trials: bool, dry_run: bool) -> Cleaned:
    catalog = open_catalog(environment)
    store: Store = catalog.load("store")
    manifests = {
        name: dataset
        for pipeline in pipelines.values()
        for name in pipeline.datasets()
        if isinstance(dataset := catalog.get(name), VersionedFile)
    }
    with short_storage_errors():
        lease = Lease(store, "cleaning")
        if not lease.try_take(unless=["running", "cleaning"]):
            raise UserError("A run is at work in this study. Clean it once that has ended.")
        try:
            return _clean(store, manifests, keep, other_trials, dry_run)
        finally:
            lease.release()


def _clean(
    store: Store,
    manifests: dict[str, Any],
    keep: int,
    other_trials: bool,
    dry_run: bool,
) -> Cleaned:
    inventory = Inventory.of(store)
    # Versions are named by when a run began, but the report on disk is of the run that ended last.
    reported = manifests[_REPORTED]
    published = max(reported.versions(), key=reported.saved_at, default=None)
    kept, old = {}, {}
    for name, dataset in manifests.items():
        versions = dataset.versions()
        old[name] = [version for version in versions[:-keep] if version != published]
        if isinstance(dataset, ManifestDataset):
            for version in set(versions) - set(old[name]):
                kept[name, version] = dataset.read(version)
    # The last outputs of a model's or a pipeline's nodes may be of other data than the report's.
    results = {
        artifact.name
        for (name, _), artifacts in kept.items()
        for artifact in artifacts
        if name in ("trials", _REPORTED) or not (is_trial(artifact.name) or _is_namespaced(name))
    }
    others = inventory.trials - results
    unneeded = inventory.unneeded(results if other_trials else results | others, not other_trials)
    if not dry_run:
        # Manifests go first, so that none ever names what is gone.
        for name, dataset in manifests.items():
            for version in old[name]:
                dataset.remove_version(version)
        for (name, version), artifacts in kept.items():
            needed = [artifact for artifact in artifacts if artifact.name not in unneeded]
            if needed != artifacts:
                manifests[name].write(version, needed)
        inventory.remove(unneeded)
        store.discard_drafts()
        if other_trials:
            shutil.rmtree(store.local_folder / CHECKPOINTS, ignore_errors=True)
    unneeded_bytes = sum(inventory.sizes[name] for name in unneeded)
    return Cleaned(
        sum(map(len, old.values())),
        len(unneeded),
        unneeded_bytes + sum(inventory.strays.values()),
        inventory.sizes.total() - unneeded_bytes,
        len(others - unneeded),
    )


def _is_namespaced(entry: str) -> bool:
    return "." in entry
