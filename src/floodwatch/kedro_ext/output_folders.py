"""A folder of outputs that the user may keep files in too. Only what floodwatch wrote is removed."""

import io
import json
import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from glob import escape
from itertools import count
from typing import Any

import pandas as pd
from kedro.io import AbstractDataset

from floodwatch.engine.fingerprint import checksum
from floodwatch.errors import without_secrets
from floodwatch.files.filesystems import Credentials, is_there, open_url, to_json, write_whole
from floodwatch.kedro_ext.previews import TablePreview, table_preview

log = logging.getLogger(__name__)

_ONE_SAVE = timedelta(seconds=2)
Written = dict[str, list[str]]  # Each file's name, and the checksums that show it to be ours.


class FilesDataset(AbstractDataset[Mapping[str, bytes], dict[str, bytes]]):
    """Files that are written together, and that replace those of the last save.

    `listing` is a file that says what the last save wrote. Where there is none, as in a study of
    version 0.1, `known` has patterns of the usual names, each with a text that our files hold.
    `marker` names the file that says that the folder is whole.
    """

    def __init__(
        self,
        path: str,
        listing: Mapping[str, str],
        known: Mapping[str, str] | None = None,
        marker: str | None = None,
        keep_earlier: bool = False,
        credentials: Credentials | None = None,
        metadata: Any = None,
    ) -> None:
        self._filesystem, self.folder = open_url(path, credentials)
        self._listing, self._known = open_url(listing["path"], credentials)[1], known or {}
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
                if found[name] and found[name] not in before.get(name, []):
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

    def preview(self) -> TablePreview:
        sizes = {name: self._filesystem.size(f"{self.folder}/{name}") for name in self._present()}
        return table_preview(pd.DataFrame({"file": sizes.keys(), "bytes": sizes.values()}))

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
        """Our files in a folder with no listing. One that is newer than the first was edited."""
        written, saved_at = {}, None
        for pattern, text in self._known.items():
            for path in self._filesystem.glob(f"{escape(self.folder)}/{pattern}"):
                name, changed_at = (
                    path.removeprefix(f"{self.folder}/"),
                    self._filesystem.modified(path),
                )
                saved_at = saved_at or changed_at
                # A table's CSV file has no mark of ours, and is known by the LaTeX file beside it.
                marked = re.sub(r"^(tables/.*)\.csv$", r"\1.tex", name)
                with suppress(FileNotFoundError):
                    if text.encode() in self.read(marked) and changed_at - saved_at < _ONE_SAVE:
                        written[name] = [checksum(io.BytesIO(self.read(name)))]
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
