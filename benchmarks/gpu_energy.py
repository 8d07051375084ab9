"""The meter against NVML's own counter, over 30 seconds of work on a GPU."""

import time

import pynvml
import torch

from benchmarks.common import verdict
from floodwatch.energy.meter import Meter
from floodwatch.ml.models.networks.device import gpu_uuids


def main():
    uuids = gpu_uuids("auto")
    if not uuids:
        print("not measured: there is no GPU")
        return
    meter, matrix = Meter(uuids), torch.randn(4096, 4096, device="cuda")
    handle = pynvml.nvmlDeviceGetHandleByUUID(uuids[0])
    before, end = pynvml.nvmlDeviceGetTotalEnergyConsumption(handle), time.perf_counter() + 30
    with meter:
        while time.perf_counter() < end:
            (matrix @ matrix).sum().item()
    counted = (pynvml.nvmlDeviceGetTotalEnergyConsumption(handle) - before) / 1000
    gpu = meter.cost.parts["gpu"]
    print(
        f"{gpu.source}: work {gpu.work:,.0f} J and idle {gpu.idle or 0:,.0f} J, against {counted:,.0f} J"
    )
    verdict(
        "difference from NVML's counter, %",
        abs(100 * (gpu.work + (gpu.idle or 0)) / counted - 100),
        at_most=5,
    )
