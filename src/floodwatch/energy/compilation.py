"""Measure Numba's compile time, so that it is not charged to the first trial."""

import threading
import time

from numba.core import event

_COMPILING_OR_LOADING = "numba:compiler_lock"


class CompilationTimer(event.Listener):
    def __init__(self) -> None:
        self.seconds = self.cpu_seconds = 0.0
        self._since = 0.0
        # For each thread that compiles or waits to: its CPU time at each level of nesting.
        self._entered: dict[int, list[float]] = {}
        event.register(_COMPILING_OR_LOADING, self)

    def stop(self) -> None:
        event.unregister(_COMPILING_OR_LOADING, self)

    def on_start(self, _: event.Event) -> None:
        if not any(self._entered.values()):
            self._since = time.perf_counter()
        self._entered.setdefault(threading.get_ident(), []).append(time.thread_time())

    def on_end(self, _: event.Event) -> None:
        levels = self._entered.get(threading.get_ident()) or [time.thread_time()]
        started = levels.pop()
        if not levels:
            self.cpu_seconds += time.thread_time() - started
        if self._since and not any(self._entered.values()):
            self.seconds += time.perf_counter() - self._since
