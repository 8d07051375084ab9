"""The catalog's datasets: the store, manifests of its artifacts, and single output files."""

import io
import json
import logging
import time
from glob import escape
from pathlib import PurePosixPath
from typing import Any, NewType

import pandas as pd
from kedro.io import AbstractDataset, AbstractVersionedDataset, Version

from floodwatch.errors import UserError, check_format, without_secrets
from floodwatch.reporting.blocks import Figure
from floodwatch.reporting.spreadsheets import to_csv
from floodwatch.storage.files import Credentials, is_there, open_url, to_json, write_whole
from floodwatch.storage.store import Artifact, Store

log = logging.getLogger(__name__)

# Kedro-Viz knows a preview's kind by the name of its type.
TablePreview = NewType("TablePreview", dict)
PlotlyPreview = NewType("PlotlyPreview", dict)
_MANIFEST_FORMAT, _PREVIEWED = 1, 30


class StoreDataset(AbstractDataset[None, Store]):
    def __init__(
        self, path: str, credentials: Credentials | None = None, metadata: Any = None
    ) -> None:
        self._store, self.metadata = Store(path, credentials or {}), metadata

    def load(self) -> Store:
        return self._store

    def save(self, data: None) -> None:
        raise NotImplementedError("Steps write to the store; it is no node's output")

    def _describe(self) -> dict[str, Any]:
        return {"path": without_secrets(self._store.url)}


class ManifestDataset(AbstractVersionedDataset[list[Artifact], list[Artifact]]):
    """A versioned list of artifacts, which loads as lazy handles.

    It loads the pinned version, else this run's own, else the latest, so that a slow run never
    reports a concurrent one's data. An `optional` one that was never saved is empty. One that
    lists a whole `shelf` of the store is read from there if it is damaged.
    """

    def __init__(
        self,
        filepath: str,
        store: dict[str, Any],
        optional: bool = False,
        shelf: str | None = None,
        version: Version | None = None,
        metadata: Any = None,
    ) -> None:
        self._store = StoreDataset(**store).load()
        self._filesystem, path = open_url(filepath, self._store.credentials)
        self._optional, self._shelf, self.metadata = optional, shelf, metadata
        self._own_version: str | None = None
        super().__init__(PurePosixPath(path), version, self._filesystem.exists, self._find_versions)

    def _find_versions(self, _: str) -> list[str]:
        self._filesystem.invalidate_cache()
        return self._filesystem.glob(f"{escape(str(self._filepath))}/*/{self._filepath.name}")

    def versions(self) -> list[str]:
        """The oldest first."""
        return sorted(PurePosixPath(path).parent.name for path in self._find_versions(""))

    def remove_versions(self, versions: list[str]) -> None:
        for version in versions:
            self._filesystem.rm(f"{self._filepath}/{version}", recursive=True)

    def resolve_load_version(self) -> str | None:
        pinned = self._version.load if self._version else None
        return pinned or self._own_version or super().resolve_load_version()

    def load(self) -> list[Artifact]:
        pinned = self._version and self._version.load
        if self._optional and not pinned and not self.exists():
            return []
        manifest = self.read(str(self.resolve_load_version()))
        return [Artifact(self._store, name) for name in manifest["artifacts"]]

    def read(self, version: str) -> dict[str, Any]:
        path = str(self._get_versioned_path(version))
        if not is_there(self._filesystem, path):
            raise UserError(f"--load-versions: {path} does not exist.")
        try:
            manifest = json.loads(self._filesystem.cat_file(path))
            check_format(path, manifest["format"], _MANIFEST_FORMAT)
        except (ValueError, LookupError, TypeError):
            return self._in_place_of(version)
        return manifest

    def _in_place_of(self, damaged: str) -> dict[str, Any]:
        if self._shelf:
            return {
                "saved": 0,
                "artifacts": [each.name for each in self._store.shelved(self._shelf)],
            }
        log.warning(
            "%s is damaged, and was passed over. The pipeline that wrote it writes it again.",
            self._get_versioned_path(damaged),
        )
        earlier = [version for version in self.versions() if version < damaged]
        return self.read(earlier[-1]) if earlier else {"saved": 0, "artifacts": []}

    def save(self, data: list[Artifact]) -> None:
        version = str(self.resolve_save_version())
        self.write(version, [artifact.name for artifact in data])
        self._own_version = version

    def write(self, version: str, names: list[str]) -> None:
        manifest = to_json({"format": _MANIFEST_FORMAT, "saved": time.time(), "artifacts": names})
        write_whole(self._filesystem, {str(self._get_versioned_path(version)): manifest})

    def preview(self) -> TablePreview:
        """For Kedro-Viz: what each artifact is about, and its plain figures."""
        records = (artifact.record for artifact in self.load()[:_PREVIEWED])
        flat = (
            record.get("about", {}) | record.get("test", {}).get("summary", {}) | record
            for record in records
        )
        rows = [
            {key: value for key, value in row.items() if isinstance(value, str | int | float)}
            for row in flat
        ]
        return _table_preview(pd.DataFrame(rows))

    def _exists(self) -> bool:
        return is_there(self._filesystem, str(self._get_load_path()))

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self._filepath, "version": self._version}


class _FileDataset(AbstractDataset[Any, Any]):
    """One file that is written whole, on any store."""

    def __init__(
        self, filepath: str, credentials: Credentials | None = None, metadata: Any = None
    ) -> None:
        self._filesystem, self._filepath = open_url(filepath, credentials)
        self.metadata = metadata

    def _read(self) -> bytes:
        return self._filesystem.cat_file(self._filepath)

    def _write(self, content: bytes) -> None:
        write_whole(self._filesystem, {self._filepath: content})

    def _exists(self) -> bool:
        return is_there(self._filesystem, self._filepath)

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self._filepath}


class FigureDataset(_FileDataset):
    """One figure, as the JSON that Plotly and Kedro-Viz read."""

    def load(self) -> dict[str, Any]:
        return json.loads(self._read())

    def save(self, data: Figure) -> None:
        self._write(to_json({"data": data.traces, "layout": data.layout}))

    def preview(self) -> PlotlyPreview:
        return PlotlyPreview(self.load())


class SpreadsheetDataset(_FileDataset):
    """A CSV file in which no cell runs as a formula."""

    def load(self) -> pd.DataFrame:
        return pd.read_csv(io.BytesIO(self._read()))

    def save(self, data: pd.DataFrame) -> None:
        self._write(to_csv(data))

    def preview(self, nrows: int = _PREVIEWED) -> TablePreview:
        return _table_preview(self.load().head(nrows))


def _table_preview(rows: pd.DataFrame) -> TablePreview:
    return TablePreview(rows.round(4).fillna("").astype(str).to_dict(orient="split"))
