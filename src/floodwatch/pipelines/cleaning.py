"""`floodwatch clean`: prune old versions of the manifests, and what only they needed."""

import shutil
from dataclasses import dataclass

from kedro.framework.project import pipelines

from floodwatch.errors import UserError
from floodwatch.pipelines.datasets import ManifestDataset
from floodwatch.pipelines.studies import open_catalog
from floodwatch.storage.files import short_storage_errors
from floodwatch.storage.leases import Lease
from floodwatch.storage.pruning import Inventory, is_trial
from floodwatch.storage.store import CHECKPOINTS, Store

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
        for name in pipelines["__default__"].datasets()
        if isinstance(dataset := catalog.get(name), ManifestDataset)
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
    manifests: dict[str, ManifestDataset],
    keep: int,
    other_trials: bool,
    dry_run: bool,
) -> Cleaned:
    inventory = Inventory.of(store)
    # Versions are named by when a run began, but the report on disk is of the run that ended last.
    reported = manifests[_REPORTED]
    published = max(
        reported.versions(), key=lambda each: reported.read(each)["saved"], default=None
    )
    kept, old = {}, {}
    for name, dataset in manifests.items():
        versions = dataset.versions()
        old[name] = [version for version in versions[:-keep] if version != published]
        for version in set(versions) - set(old[name]):
            kept[name, version] = dataset.read(version)["artifacts"]
    # A model's manifest lists its trials of all settings, so it does not show which are wanted.
    results = {
        artifact
        for (name, _), artifacts in kept.items()
        for artifact in artifacts
        if name in ("trials", _REPORTED) or not is_trial(artifact)
    }
    others = inventory.trials - results
    unneeded = inventory.unneeded(results if other_trials else results | others, not other_trials)
    if not dry_run:
        # Manifests go first, so that none ever names what is gone.
        for name, dataset in manifests.items():
            dataset.remove_versions(old[name])
        for (name, version), artifacts in kept.items():
            if unneeded.intersection(artifacts):
                manifests[name].write(version, [each for each in artifacts if each not in unneeded])
        inventory.remove(unneeded)
        store.discard_drafts()
        if other_trials:
            shutil.rmtree(store.workshop / CHECKPOINTS, ignore_errors=True)
    unneeded_bytes = sum(inventory.sizes[name] for name in unneeded)
    return Cleaned(
        sum(map(len, old.values())),
        len(unneeded),
        unneeded_bytes + sum(inventory.strays.values()),
        inventory.sizes.total() - unneeded_bytes,
        len(others - unneeded),
    )
