"""Leases, which say what each process is doing in a store.

Object stores have no locks, so a lease is an empty file that its holder keeps touching. Its name
holds all its facts, so it can be made on a full disk and cannot be half written.
"""

import logging
import os
import random
import socket
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Literal
from uuid import uuid4

import psutil

from floodwatch.engine.fingerprint import fingerprint
from floodwatch.engine.store import Store
from floodwatch.errors import UserError
from floodwatch.files.filesystems import CREDENTIALS_ADVICE, make_folder

log = logging.getLogger(__name__)
_LEASES = "leases"
Activity = Literal["running", "publishing", "cleaning"]
_RENEW_SECONDS, _STALE_SECONDS, _CLOCK_SLACK_SECONDS = 30, 300, 5


class Lease:
    def __init__(self, store: Store, activity: Activity) -> None:
        self._store = store
        # Its file's name is this, and the time at which it was last renewed.
        self.stem = f"{_LEASES}/{activity}-{uuid4().hex}-{_host()}-{os.getpid()}"
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_fresh, daemon=True)
        self._name: str | None = None

    def try_take(self, unless: Collection[Activity]) -> bool:
        """Take the lease, unless another process holds one of these kinds.

        Each process writes its own file before it looks for others, so two never both succeed.
        """
        try:
            self._renew()
        except Exception as error:  # Each store's library has errors of its own.
            advice = "Finished work is kept." if self._store.is_local else CREDENTIALS_ADVICE
            raise UserError(f"{self._store.url} cannot be written: {error}. {advice}") from None
        if self.others(unless):
            self._drop()
            return False
        self._renewer.start()
        return True

    def take(self, after: Collection[Activity]) -> "Lease":
        """Take the lease, after waiting until no other process holds one of these kinds."""
        if not self.try_take(after):
            log.info("Waiting for another process that is %s in this study.", " or ".join(after))
            while not self.try_take(after):
                time.sleep(random.uniform(0.1, 1))
        return self

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(Exception):  # If the store is gone, the lease just grows stale.
            self._drop()

    def others(self, activities: Collection[Activity]) -> bool:
        """Whether another process holds a lease of these kinds. Expired leases are removed."""
        starts = tuple(f"{_LEASES}/{activity}-" for activity in activities)
        for name in self._store.listed(_LEASES):
            if name.startswith(starts) and not name.startswith(self.stem):
                if _is_held(name):
                    return True
                self._remove(name)
        return False

    def _renew(self) -> None:
        filesystem, name = self._store.filesystem, f"{self.stem}-{time.time_ns() // 1_000}"
        make_folder(filesystem, f"{self._store.root}/{_LEASES}")
        filesystem.pipe_file(f"{self._store.root}/{name}", b"")
        self._drop()
        self._name = name

    def _keep_fresh(self) -> None:
        while not self._released.wait(_RENEW_SECONDS):
            with suppress(Exception):  # The work itself meets the same fault, and reports it.
                self._renew()

    def _drop(self) -> None:
        if self._name:
            self._remove(self._name)
        self._name = None

    def _remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._store.filesystem.rm_file(f"{self._store.root}/{name}")


def is_visible(store: Store, stem: str) -> bool:
    """Whether this process sees that lease, and so the same store as its holder."""
    return any(name.startswith(stem) for name in store.listed(_LEASES))


def _is_held(name: str) -> bool:
    host, process, microseconds = name.split("-")[2:]
    renewed = int(microseconds) / 1e6
    if host != _host():
        return time.time() - renewed < _STALE_SECONDS
    try:
        holder = psutil.Process(int(process))
        # Process numbers are used again, but only by processes that began later.
        is_the_same = holder.create_time() < renewed + _CLOCK_SLACK_SECONDS
        return is_the_same and holder.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _host() -> str:
    return fingerprint(socket.gethostname())[:8]
