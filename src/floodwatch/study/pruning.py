"""Find what a store holds that no kept result needs."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from floodwatch.engine.store import DRAFTS, RECORD, Artifact, Store

TRIALS, FAILURES = "trials", "failures"
# Small notes on files. Nothing links to them, and they spare reading a file again.
_ALWAYS_KEPT = ("profiles", "surveys")
# These are large, so they stay only while a kept result was made from them.
_KEPT_ONLY_IF_NEEDED = ("datasets", "tables", "second_tables", TRIALS, FAILURES)


@dataclass(frozen=True)
class Inventory:
    store: Store
    sizes: Counter[str]  # The bytes of each finished artifact.
    links: dict[str, set[str]]  # The artifacts that each one's record names.
    strays: dict[str, int]  # Files of no finished artifact, with their bytes.

    @classmethod
    def of(cls, store: Store) -> "Inventory":
        """List the store. A newer format is refused here, before anything is removed."""
        files = {name: info["size"] for name, info in store.files().items()}
        names = {
            name.removesuffix(f"/{RECORD}")
            for name in files
            if name.endswith(f"/{RECORD}") and _kind(name) != DRAFTS
        }
        records = {name: Artifact(store, name).record for name in names}
        owners = {name: name for name in names} | {
            f"{name}/{record['upload']}": name
            for name, record in records.items()
            if "upload" in record
        }
        sizes, strays = Counter[str](), {}
        for file, size in files.items():
            if owner := owners.get(file.rpartition("/")[0]):
                sizes[owner] += size
            else:
                strays[file] = size
        links = {name: names.intersection(_texts_in(record)) for name, record in records.items()}
        return cls(store, sizes, links, strays)

    @property
    def trials(self) -> set[str]:
        return {name for name in self.links if _kind(name) == TRIALS}

    def unneeded(self, results: Collection[str], keep_preparations: bool) -> set[str]:
        """All but these results, what they were made from, and what was measured of them.

        Preparations, such as a GAN's rows for a kept table, may still be waiting for their trials.
        """
        kept = {name for name in self.links if _kind(name) in _ALWAYS_KEPT}
        found = set(results).intersection(self.links)
        while found:
            kept |= found
            needed = {link for name in found for link in self.links[name]}
            following = {
                name
                for name, links in self.links.items()
                if links and links <= kept and _kind(name) not in _KEPT_ONLY_IF_NEEDED
                if keep_preparations or _kind(name) == "readings" or any(map(is_trial, links))
            }
            found = (needed | following) - kept
        return set(self.links) - kept

    def remove(self, names: Collection[str]) -> None:
        """Remove the artifacts, dependants first, so that an interrupted removal breaks no link."""
        left = set(names)
        while left:
            linked = {link for name in left for link in self.links[name]}
            for name in left - linked:
                Artifact(self.store, name).remove()
                left.remove(name)
        for file in self.strays:
            if self.store.filesystem.exists(path := f"{self.store.root}/{file}"):
                self.store.filesystem.rm_file(path)


def is_trial(name: str) -> bool:
    return _kind(name) in (TRIALS, FAILURES)


def _kind(name: str) -> str:
    return name.partition("/")[0]


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
