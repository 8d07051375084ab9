"""The catalog's entries between nodes. Each run saves a version, which `--load-versions` can name."""

import io
import json
import logging
import time
from abc import abstractmethod
from glob import escape
from pathlib import PurePosixPath
from typing import Any

import pandas as pd
import yaml
from kedro.io import AbstractVersionedDataset, Version

from floodwatch.engine.store import Artifact, Store
from floodwatch.errors import UserError, check_format
from floodwatch.files.filesystems import is_there, open_url, to_json, write_whole
from floodwatch.kedro_ext.previews import TablePreview, handles_preview, table_preview
from floodwatch.reporting.spreadsheets import to_csv
from floodwatch.study.evaluation.matching import Match, Matches
from floodwatch.study.handles import Handle, handle_of

log = logging.getLogger(__name__)

_FORMAT = 1


class VersionedFile(AbstractVersionedDataset[Any, Any]):
    """A small file that is written whole.

    It loads the pinned version, else this run's own, else the latest, so that a slow run never
    reports a concurrent one's data.
    """

    def __init__(
        self,
        filepath: str,
        store: dict[str, Any],
        version: Version | None = None,
        metadata: Any = None,
    ) -> None:
        self._store, self.metadata = Store(store["path"], store.get("credentials") or {}), metadata
        self._filesystem, path = open_url(filepath, self._store.credentials)
        self._saved_version: str | None = None
        super().__init__(PurePosixPath(path), version)

    @abstractmethod
    def _encode(self, data: Any) -> bytes: ...

    @abstractmethod
    def _decode(self, content: bytes) -> Any: ...

    def load(self) -> Any:
        if (version := self.resolve_load_version()) is None:
            return self._never_saved()
        return self.read(version)

    def save(self, data: Any) -> None:
        self._saved_version = str(self.resolve_save_version())
        self.write(self._saved_version, data)

    def read(self, version: str) -> Any:
        path = self._path_of(version)
        if not is_there(self._filesystem, path):
            raise UserError(f"--load-versions: {path} does not exist.")
        try:
            return self._decode(self._filesystem.cat_file(path))
        except (ValueError, LookupError, TypeError):
            log.warning("%s is damaged, and was passed over. Its node writes it again.", path)
        earlier = [other for other in self.versions() if other < version]
        return self.read(earlier[-1]) if earlier else self._never_saved()

    def write(self, version: str, data: Any) -> None:
        write_whole(self._filesystem, {self._path_of(version): self._encode(data)})

    def versions(self) -> list[str]:
        """The oldest first."""
        self._filesystem.invalidate_cache()
        found = self._filesystem.glob(f"{escape(str(self._filepath))}/*/{self._filepath.name}")
        return sorted(PurePosixPath(path).parent.name for path in found)

    def pin_if_saved(self, version: str) -> None:
        if version in self.versions():
            self._version = Version(version, self._version.save if self._version else None)

    def remove_version(self, version: str) -> None:
        self._filesystem.rm(f"{self._filepath}/{version}", recursive=True)

    def resolve_load_version(self) -> str | None:
        pinned = self._version.load if self._version else None
        return pinned or self._saved_version or max(self.versions(), default=None)

    def _never_saved(self) -> Any:
        raise UserError(
            f"No run has saved {self._filepath} yet. Run the nodes that make it: leave out "
            "--nodes, --from-nodes, --tags and --namespaces."
        )

    def _path_of(self, version: str) -> str:
        return f"{self._filepath}/{version}/{self._filepath.name}"

    def _exists(self) -> bool:
        return self.resolve_load_version() is not None

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self._filepath, "version": self._version}

    def _parsed(self, content: bytes) -> dict[str, Any]:
        stored = json.loads(content)
        check_format(str(self._filepath), stored["format"], _FORMAT)
        return stored


class ManifestDataset(VersionedFile):
    """A list of artifacts in the store, which loads as their handles."""

    def __init__(self, *arguments: Any, optional: bool = False, **options: Any) -> None:
        """An `optional` one that was never saved is empty."""
        super().__init__(*arguments, **options)
        self._optional = optional

    def saved_at(self, version: str) -> float:
        try:
            return self._parsed(self._filesystem.cat_file(self._path_of(version)))["saved"]
        except (ValueError, LookupError, TypeError):
            return 0

    def preview(self) -> TablePreview:
        return handles_preview(self.load() if self._exists() else [])

    def _encode(self, data: list[Artifact]) -> bytes:
        names = [artifact.name for artifact in data]
        return to_json({"format": _FORMAT, "saved": time.time(), "artifacts": names})

    def _decode(self, content: bytes) -> list[Handle]:
        return [handle_of(self._store, name) for name in self._parsed(content)["artifacts"]]

    def _never_saved(self) -> list[Handle]:
        return [] if self._optional else super()._never_saved()


class PlanDataset(VersionedFile):
    """The plan as CSV, which loads as a DataFrame."""

    def preview(self) -> TablePreview:
        plan = self.load().drop(columns=["audit", "trial"]) if self._exists() else pd.DataFrame()
        return table_preview(plan)

    def _encode(self, data: pd.DataFrame) -> bytes:
        return to_csv(data)

    def _decode(self, content: bytes) -> pd.DataFrame:
        names = dict.fromkeys(("dataset", "model"), str)  # A user's names may look like numbers.
        return pd.read_csv(io.BytesIO(content), dtype=names, keep_default_na=False)


class MatchesDataset(VersionedFile):
    """Which stored trials a report shows, and what was tried beside each."""

    def preview(self) -> TablePreview:
        rows = (
            match.trial.record["about"]
            | {"is_current": match.is_current, "variants": len(match.variants)}
            for match in (self.load().shown if self._exists() else [])
            if match.trial.exists()
        )
        return table_preview(pd.DataFrame(rows))

    def _encode(self, data: Matches) -> bytes:
        def named(match: Match) -> list[Any]:
            variants = [(changes, trial.name) for changes, trial in match.variants]
            return [match.trial.name, match.is_current, variants]

        lists = [
            list(map(named, matches)) for matches in (data.shown, data.with_other_leak_setting)
        ]
        return to_json({"format": _FORMAT, "matches": lists, "hidden": data.hidden})

    def _decode(self, content: bytes) -> Matches:
        def match(name: str, is_current: bool, variants: list[Any]) -> Match:
            tried = [(changes, Artifact(self._store, trial)) for changes, trial in variants]
            return Match(Artifact(self._store, name), is_current, tried)

        stored = self._parsed(content)
        shown, twins = ([match(*named) for named in matches] for matches in stored["matches"])
        return Matches(shown, twins, stored["hidden"])


class SettingsDataset(VersionedFile):
    """A run's settings, as the text of a parameters file."""

    def preview(self) -> TablePreview:
        settings = pd.json_normalize(yaml.safe_load(self.load()) if self._exists() else {})
        return table_preview(
            settings.T.astype(str).reset_index().set_axis(["setting", "value"], axis=1)
        )

    def _encode(self, data: str) -> bytes:
        return data.encode()

    def _decode(self, content: bytes) -> str:
        return content.decode()
