"""Where training runs, and how one step is run there. The step itself is the same everywhere."""

import logging
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import torch

from floodwatch.errors import UserError

log = logging.getLogger(__name__)
_WARM_UP_STEPS, _STEPS_WORTH_COMPILING = 3, 10_000


def choose_device(name: str = "auto") -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError(
            "device=cuda, but PyTorch sees no GPU. Check the driver, or set device=auto."
        )
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def gpu_uuids(name: str) -> tuple[str, ...]:
    """The GPU that training will use, as NVML names it. Starting it up is no part of training."""
    if choose_device(name).type == "cpu":
        return ()
    torch.zeros(1, device="cuda")
    return (f"GPU-{torch.cuda.get_device_properties(torch.cuda.current_device()).uuid}",)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device has native bfloat16. Emulating it is about ten times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def computing_on(device: torch.device, threads: int, seed: int) -> Iterator[None]:
    """Seeds and tunes PyTorch for a training, and leaves it as it was."""
    cudnn = torch.backends.cudnn
    before = torch.get_num_threads(), torch.get_float32_matmul_precision(), cudnn.deterministic
    torch.set_num_threads(threads)
    # Decaying weights and moments end as denormal numbers, which are many times slower.
    torch.set_flush_denormal(True)
    if device.type == "cuda":
        torch.set_float32_matmul_precision("high")
        cudnn.deterministic = True
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(before[0])
        torch.set_float32_matmul_precision(before[1])
        cudnn.deterministic = before[2]
        torch.set_flush_denormal(False)


def fused(module: torch.nn.Module, device: torch.device, steps: int) -> Callable[..., torch.Tensor]:
    """The module with its elementwise kernels fused, where the steps repay the seconds that takes."""
    if device.type != "cuda" or steps < _STEPS_WORTH_COMPILING or not _can_compile():
        return module
    return torch.compile(module, dynamic=False)


def _can_compile() -> bool:
    has_triton = find_spec("triton") is not None and torch.cuda.get_device_capability() >= (7, 0)
    return has_triton and any(map(shutil.which, ("cc", "gcc", "clang")))


def repeatable(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """The quickest way to call a step that reads and writes only tensors that stay in place."""
    return _Graphed(step) if device.type == "cuda" else step


class _Graphed:
    """A step replayed as a CUDA graph, as launching small kernels takes longer than running them."""

    def __init__(self, step: Callable[[], None]) -> None:
        self._step, self._calls = step, 0
        self._replay: Callable[[], None] | None = None

    def __call__(self) -> None:
        self._calls += 1
        if self._calls <= _WARM_UP_STEPS:
            return self._warm_up()
        if self._replay is None:
            self._replay = self._capture()
        return self._replay()

    def _warm_up(self) -> None:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._step()
        torch.cuda.current_stream().wait_stream(stream)

    def _capture(self) -> Callable[[], None]:
        try:
            graph = torch.cuda.CUDAGraph()
            # A step that waits for the GPU cannot be captured, and is stopped before it spoils that.
            with torch.cuda.graph(graph), _refusing_to_wait():
                self._step()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            log.warning(
                "Steps run one by one, as no CUDA graph could be made: %s",
                str(error).split("\n")[0],
            )
            return self._step
        # A capture resets the random state on a stream of its own, which a replay must not overtake.
        torch.cuda.synchronize()
        return graph.replay


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):  # PyTorch calls this mode a prototype.
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
