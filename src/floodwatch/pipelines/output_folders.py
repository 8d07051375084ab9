"""A folder of outputs that the user may keep files in too. Only what floodwatch wrote is removed."""

import io
import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from typing import Any

from kedro.io import AbstractDataset

from floodwatch.errors import without_secrets
from floodwatch.storage.files import Credentials, is_there, open_url, to_json, write_whole
from floodwatch.storage.fingerprint import checksum

log = logging.getLogger(__name__)

Written = dict[str, list[str]]  # Each file's name, and the checksums that show it to be ours.


class FilesDataset(AbstractDataset[Mapping[str, bytes], dict[str, bytes]]):
    """Files that are written together, and that replace those of the last save.

    `listing` is a file that says what the last save wrote. Where there is none, as in a study of
    version 0.1, `known` has the usual names, each with a text that our file of that name holds.
    `marker` names the file that says that the folder is whole.
    """

    def __init__(
        self,
        path: str,
        listing: str,
        known: Mapping[str, str] | None = None,
        marker: str | None = None,
        keep_earlier: bool = False,
        credentials: Credentials | None = None,
        metadata: Any = None,
    ) -> None:
        self._filesystem, self.folder = open_url(path, credentials)
        self._listing, self._known = open_url(listing, credentials)[1], known or {}
        self._marker, self._keep_earlier, self.metadata = marker, keep_earlier, metadata
        self.address = without_secrets(path)

    def read(self, name: str) -> bytes:
        return self._filesystem.cat_file(f"{self.folder}/{name}")

    def load(self) -> dict[str, bytes]:
        return {name: self.read(name) for name in self._present()}

    def save(self, data: Mapping[str, bytes]) -> None:
        if not data:
            return
        listed = self._listed()
        before = self._recognised() if listed is None else listed
        new = {name: [checksum(io.BytesIO(content))] for name, content in data.items()}
        found = {name: self._checksum(name) for name in {*before, *new}}
        changed = [name for name in new if found[name] not in new[name]]
        if changed:
            # Listed first, so that the files of a run that is killed here are still known as ours.
            self._list(before | {name: before.get(name, []) + new[name] for name in new})
            for name in changed:
                is_theirs = found[name] and found[name] not in before.get(name, [])
                if is_theirs and (listed is not None or name in self._known):
                    self._set_aside(name)
            files = {f"{self.folder}/{name}": content for name, content in data.items()}
            write_whole(self._filesystem, files, self._marker and f"{self.folder}/{self._marker}")
        if self._keep_earlier:
            new = before | new
        for name in before.keys() - new.keys():
            if found[name] in before[name]:
                with suppress(FileNotFoundError):  # Another run removed it first.
                    self._filesystem.rm_file(f"{self.folder}/{name}")
        if changed or new != listed:
            self._list(new)

    def _set_aside(self, name: str) -> None:
        """Copy a file that the user made or changed, before ours takes its name."""
        paths = (f"{self.folder}/{name}.kept{number}" for number in count(1))
        path = next(path for path in paths if not is_there(self._filesystem, path))
        write_whole(self._filesystem, {path: self.read(name)})
        log.warning("%s is not as floodwatch wrote it, and is kept as %s.", name, path)

    def _listed(self) -> Written | None:
        with suppress(FileNotFoundError, ValueError, TypeError):
            return dict(json.loads(self._filesystem.cat_file(self._listing)))
        return None

    def _list(self, written: Written) -> None:
        write_whole(self._filesystem, {self._listing: to_json(written)})

    def _recognised(self) -> Written:
        written = {}
        for name, text in self._known.items():
            with suppress(FileNotFoundError):
                if text.encode() in (content := self.read(name)):
                    written[name] = [checksum(io.BytesIO(content))]
        return written

    def _checksum(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            return checksum(io.BytesIO(self.read(name)))
        return None

    def _present(self) -> list[str]:
        names = self._listed() or self._recognised()
        return [name for name in names if is_there(self._filesystem, f"{self.folder}/{name}")]

    def _exists(self) -> bool:
        return bool(self._present())

    def _describe(self) -> dict[str, Any]:
        return {"path": self.folder}
