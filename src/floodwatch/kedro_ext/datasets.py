"""The catalog's entries for the store and for single output files."""

import io
import json
from typing import Any

import pandas as pd
from kedro.io import AbstractDataset

from floodwatch.engine.store import Store
from floodwatch.errors import without_secrets
from floodwatch.files.filesystems import Credentials, is_there, open_url, to_json, write_whole
from floodwatch.kedro_ext.previews import (
    PlotlyPreview,
    TablePreview,
    handles_preview,
    table_preview,
)
from floodwatch.reporting.blocks import Figure
from floodwatch.reporting.spreadsheets import to_csv
from floodwatch.study.handles import Handle, handle_of
from floodwatch.study.pruning import FAILURES, TRIALS


class StoreDataset(AbstractDataset[None, Any]):
    def __init__(
        self, path: str, credentials: Credentials | None = None, metadata: Any = None
    ) -> None:
        self._store, self.metadata = Store(path, credentials or {}), metadata

    def load(self) -> Any:
        return self._store

    def save(self, data: None) -> None:
        raise NotImplementedError("Steps write to the store; it is no node's output")

    def _exists(self) -> bool:
        return True

    def _describe(self) -> dict[str, Any]:
        return {"path": without_secrets(self._store.url)}


class StoredTrialsDataset(StoreDataset):
    """Every trial in the store, finished or failed, of whatever data, settings and version."""

    def load(self) -> list[Handle]:
        store = self._store
        collections = (name for kind in (TRIALS, FAILURES) for name in store.listed(kind))
        return [
            handle_of(store, trial.name)
            for name in collections
            for trial in store.artifacts_in(name)
        ]

    def preview(self) -> TablePreview:
        return handles_preview(self.load())


class _FileDataset(AbstractDataset[Any, Any]):
    """One file that is written whole, on any filesystem."""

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
        return PlotlyPreview(self.load() if self._exists() else {"data": [], "layout": {}})


class SpreadsheetDataset(_FileDataset):
    """A CSV file in which no cell runs as a formula."""

    def load(self) -> pd.DataFrame:
        return pd.read_csv(io.BytesIO(self._read()))

    def save(self, data: pd.DataFrame) -> None:
        self._write(to_csv(data))

    def preview(self) -> TablePreview:
        return table_preview(self.load() if self._exists() else pd.DataFrame())
