"""Run a sink on a thread of its own, so that one that is slow or down never holds up detection."""

import logging
import queue
import threading
from contextlib import suppress
from typing import Any

from floodwatch.detection.watch import Sink
from floodwatch.errors import without_secrets

log = logging.getLogger(__name__)

_MOST_WAITING, _CLOSING_SECONDS = 10_000, 5


class Background:
    def __init__(self, sink: Sink, name: str) -> None:
        self._sink, self._name = sink, name
        self._waiting: queue.SimpleQueue[tuple[str, dict[str, Any]] | None] = queue.SimpleQueue()
        self._offered = self._delivered = 0
        self._thread = threading.Thread(target=self._deliver, daemon=True)
        self._thread.start()

    def send(self, event: str, alert: dict[str, Any]) -> None:
        self._offered += 1
        if self._waiting.qsize() < _MOST_WAITING:
            self._waiting.put((event, alert))

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(_CLOSING_SECONDS)
        if lost := self._offered - self._delivered:
            log.warning("%d of %d events did not reach %s.", lost, self._offered, self._name)

    def _deliver(self) -> None:
        while message := self._waiting.get():
            try:
                self._sink.send(*message)
                self._delivered += 1
            except Exception as error:  # A sink may fail in any way, and the next event may pass.
                log.warning("%s: %s", self._name, without_secrets(str(error)))
        with suppress(OSError):
            self._sink.close()
