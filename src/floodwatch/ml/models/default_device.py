"""What `device=auto` means on this machine."""

from functools import cache

from floodwatch.energy.counters import GpuCounter


@cache
def default_device() -> str:
    # Importing PyTorch takes seconds, so it is asked only where the driver shows a GPU.
    if not GpuCounter().count:
        return "cpu"
    from floodwatch.ml.models.networks.device import choose_device

    return choose_device().type
