"""Who is at work in a store. Object stores have no locks, so each process keeps a small file fresh."""

import json
import logging
import random
import socket
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Literal
from uuid import uuid4

import psutil

from floodwatch.errors import UserError
from floodwatch.storage.files import CREDENTIALS_ADVICE, to_json, write_whole
from floodwatch.storage.fingerprint import fingerprint
from floodwatch.storage.store import Store

log = logging.getLogger(__name__)
LEASES = "leases"
Activity = Literal["running", "publishing", "cleaning"]
_RENEW_SECONDS, _STALE_SECONDS = 30, 300


class Lease:
    def __init__(self, store: Store, activity: Activity) -> None:
        self._store, self._name = store, f"{LEASES}/{activity}-{uuid4().hex}.json"
        self.path = f"{store.root}/{self._name}"
        self._released, self._renewer = threading.Event(), threading.Thread(target=self._renew)

    def try_take(self, unless: Collection[Activity]) -> bool:
        """Each writes its own file before it looks for the other's, so two never both go ahead."""
        try:
            self._write()
        except Exception as error:  # Each store's library has errors of its own.
            advice = "Finished work is kept." if self._store.is_local else CREDENTIALS_ADVICE
            raise UserError(f"{self._store.url} cannot be written: {error}. {advice}") from None
        if self.others(unless):
            self._store.filesystem.rm_file(self.path)
            return False
        self._renewer.daemon = True
        self._renewer.start()
        return True

    def take(self, after: Collection[Activity]) -> "Lease":
        """Wait until no other process is doing one of these."""
        if not self.try_take(after):
            log.info("Waiting for another process that is %s in this study.", " or ".join(after))
            while not self.try_take(after):
                time.sleep(random.uniform(0.1, 1))
        return self

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(Exception):  # If the store is gone, the lease just grows stale.
            self._store.filesystem.rm_file(self.path)

    def others(self, activities: Collection[Activity]) -> bool:
        starts = tuple(f"{LEASES}/{activity}-" for activity in activities)
        names = [name for name in self._store.listed(LEASES) if name.startswith(starts)]
        return any(self._is_held(name) for name in names if name != self._name)

    def _is_held(self, name: str) -> bool:
        filesystem, path = self._store.filesystem, f"{self._store.root}/{name}"
        with suppress(FileNotFoundError):
            holder = json.loads(filesystem.cat_file(path))
            if holder["host"] == _host():
                held = holder["started"] == _start_of(holder["process"])
            else:
                held = time.time() - holder["renewed"] < _STALE_SECONDS
            if held:
                return True
            filesystem.rm_file(path)
        return False

    def _write(self) -> None:
        process = psutil.Process().pid
        holder = {"host": _host(), "process": process, "started": _start_of(process)}
        write_whole(self._store.filesystem, {self.path: to_json(holder | {"renewed": time.time()})})

    def _renew(self) -> None:
        while not self._released.wait(_RENEW_SECONDS):
            with suppress(Exception):  # The work itself meets the same fault, and reports it.
                self._write()


def _host() -> str:
    return fingerprint(socket.gethostname())


def _start_of(process: int) -> int | None:
    """Process numbers are used again, so a process is known by when it began, too."""
    with suppress(psutil.Error):
        found = psutil.Process(process)
        if found.status() != psutil.STATUS_ZOMBIE:
            return round(found.create_time() - psutil.boot_time())
    return None
