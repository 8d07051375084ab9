"""What a run holds while it works in a study: its executor, its device and its lease."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import psutil
from joblib import cpu_count

from floodwatch.config.schema import Settings
from floodwatch.engine.cluster import Cluster
from floodwatch.engine.executor import Executor
from floodwatch.engine.leases import Lease
from floodwatch.engine.repair import verified
from floodwatch.engine.store import Store
from floodwatch.files.filesystems import short_storage_errors
from floodwatch.ml.models.default_device import default_device
from floodwatch.ml.models.own import study_file_of

_MEMORY_SHARE = 0.75
_shared_executor = cache(Executor)


def executor_of(settings: Settings) -> Executor:
    """The run's executor. Every node gets the same one, so that workers start only once."""
    memory = (settings.memory_gb or 0) * 1e9 or _MEMORY_SHARE * psutil.virtual_memory().total
    return _shared_executor(settings.cores or cpu_count(), memory, settings.cluster)


def device_of(settings: Settings) -> str:
    """Where networks and GANs train. It is part of their keys, as a GPU rounds differently."""
    if settings.device != "auto":
        return settings.device
    cluster = executor_of(settings).cluster
    return _device_of_workers(cluster) if cluster else default_device()


@cache
def _device_of_workers(cluster: Cluster) -> str:
    devices = set(cluster.on_each_worker(default_device))
    return devices.pop() if len(devices) == 1 else "auto"


@contextmanager
def working_in(store: Store, settings: Settings) -> Iterator[None]:
    """Keep `floodwatch clean` away, check the store, and stop the workers however the work ends."""
    with short_storage_errors(), ExitStack() as stack:
        executor, lease = executor_of(settings), Lease(store, "running").take(after=["cleaning"])
        stack.callback(lease.release)
        if not lease.others(["running"]):
            store.discard_drafts()
        stack.enter_context(verified(store))
        stack.callback(executor.stop)
        if executor.cluster:
            files = (study_file_of(model.path) for model in settings.own_models.values())
            executor.cluster.prepare(store, lease.stem, set(filter(None, files)))
        yield
