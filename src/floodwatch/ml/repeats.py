"""Find repeated rows and sample the distinct ones, in bounded memory."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numba import njit

from floodwatch.ml.matrix import numbers_of
from floodwatch.streams import in_order

REPEATED, CHOSEN, SPARE = 0, 1, 2
_ENTRY = np.dtype([("hash", "u8"), ("row", "i8"), ("count", "u4"), ("stratum", "u4")])
_BUCKET_ROWS = 100_000  # A bucket that stays in the cache sorts twice as fast.
_MOST_HELD_ROWS, _BUFFERS_IN_MEMORY = 1_000_000, 40


def row_hashes(table: pa.Table, names: Iterable[str], seed: int = 0) -> np.ndarray:
    """64 bits a row, equal where these columns are equal as float32."""
    hashes = np.full(len(table), seed * 0x9E3779B97F4A7C15 % 2**64, np.uint64)
    for name in sorted(names):
        _mix_in(hashes, np.asarray(numbers_of(table[name]), np.float32).view(np.uint32))
    return hashes


@njit(cache=True, nogil=True)
def _mix_in(hashes: np.ndarray, bits: np.ndarray) -> None:
    for row in range(len(bits)):
        # Every NaN is the same missing value, and -0 is 0. Flags would defeat a branch on zero.
        size = bits[row] & 0x7FFFFFFF
        word = 0x7FC00000 if size > 0x7F800000 else bits[row] * (size != 0)
        mixed = (hashes[row] + np.uint64(word) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        hashes[row] = mixed ^ (mixed >> np.uint64(29))


@dataclass
class Conflicts:
    """Rows whose values also occur under another class, and the best accuracy that this leaves."""

    rows: int = 0
    conflicting: int = 0
    lost: int = 0  # To the commonest class of their values.

    def add(self, hashes: np.ndarray, counts: np.ndarray) -> None:
        """The rows of each pair of hash and class, sorted by hash."""
        same = hashes[1:] == hashes[:-1]
        shared = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
        starts = np.flatnonzero(~np.r_[False, same][shared])
        self.rows += int(counts.sum())
        self.conflicting += int(counts[shared].sum())
        self.lost += int(counts[shared].sum() - np.maximum.reduceat(counts[shared], starts).sum())

    def to_json(self) -> dict[str, float]:
        return {"conflicting_rows": self.conflicting, "accuracy_ceiling": 1 - self.lost / self.rows}


class RepeatFinder:
    """Each row's hash and stratum, on disk, in buckets by hash that each fit in memory.

    `add` all rows, `settle` them, and then `choose`. A stratum's sample is its rows of the lowest
    hashes, so it depends neither on the memory nor on the order of the rows.
    """

    def __init__(self, folder: Path, most_rows: int, strata: int, memory: float) -> None:
        self._held_rows = int(min(_MOST_HELD_ROWS, memory / _BUFFERS_IN_MEMORY / _ENTRY.itemsize))
        count = math.ceil(most_rows / min(self._held_rows, max(_BUCKET_ROWS, most_rows / 512)))
        self._buckets = [folder / f"bucket{index}" for index in range(count)]
        self._held: list[np.ndarray] = []
        # One buffer is sorted and written while the next one fills.
        self._writer, self._written = ThreadPoolExecutor(1), Future[None]()
        self._written.set_result(None)
        self.rows = 0
        self.distinct = np.zeros(strata, np.int64)
        self.conflicts = Conflicts()

    def add(self, hashes: np.ndarray, strata: np.ndarray) -> None:
        """The next rows. One of a negative stratum keeps its place, and is never chosen."""
        wanted = np.flatnonzero(strata >= 0)
        entries = np.empty(len(wanted), _ENTRY)
        entries["hash"], entries["stratum"] = hashes[wanted], strata[wanted]
        entries["row"], entries["count"] = self.rows + wanted, 1
        self.rows += len(hashes)
        self._held.append(entries)
        if sum(map(len, self._held)) >= self._held_rows:
            self._written.result()
            self._written, self._held = self._writer.submit(self._spill, self._held), []

    def settle(self, threads: int = 1) -> None:
        """Count the distinct rows of each stratum, and the conflicts among all rows."""
        self._written.result()
        self._writer.shutdown()
        self._spill(self._held)
        for entries in in_order(_collapse_file, self._buckets, min(threads, 4)):
            self.distinct += np.bincount(entries["stratum"], minlength=len(self.distinct))
            self.conflicts.add(entries["hash"], entries["count"].astype(np.int64))

    def choose(self, quotas: np.ndarray, scored: np.ndarray) -> tuple[np.ndarray, Conflicts]:
        """Whether each row is chosen or why not, and the conflicts among the `scored` strata's rows."""
        fates, conflicts, left = np.zeros(self.rows, np.uint8), Conflicts(), quotas.astype(np.int64)
        for entries in self._drain():
            chosen = entries["hash"][_choose(entries, left, fates) & scored[entries["stratum"]]]
            conflicts.add(chosen, np.ones(len(chosen), np.int64))
        return fates, conflicts

    def _spill(self, pieces: list[np.ndarray]) -> None:
        entries, ends = _by_bucket(_joined(pieces), len(self._buckets))
        for bucket, part in zip(self._buckets, np.split(entries, ends[:-1]), strict=True):
            # One row that repeats millions of times must not overfill its bucket.
            crowded = len(part) > 2 * len(entries) / len(self._buckets)
            with bucket.open("ab") as file:
                file.write((_collapsed(part) if crowded else part).data)

    def _drain(self) -> Iterator[np.ndarray]:
        for bucket in self._buckets:
            yield np.fromfile(bucket, _ENTRY)
            bucket.unlink()


def _collapse_file(bucket: Path) -> np.ndarray:
    entries = _collapsed(np.fromfile(bucket, _ENTRY))
    with bucket.open("r+b") as file:  # Emptying it first would make ext4 write it out at once.
        file.truncate(file.write(entries.data))
    return entries


def _joined(pieces: list[np.ndarray]) -> np.ndarray:
    # As bytes, which is many times quicker than field by field.
    return np.frombuffer(bytearray().join(pieces), _ENTRY)  # type: ignore[arg-type]


def _collapsed(entries: np.ndarray) -> np.ndarray:
    """One entry for each pair of hash and stratum, with its first row, sorted by hash."""
    return _merge_equal(entries, np.argsort(entries["hash"].copy()))


@njit(cache=True, nogil=True)
def _by_bucket(entries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The entries in the order of their buckets, which divide the hashes evenly, and each one's end."""
    buckets, places = np.empty(len(entries), np.uint32), np.zeros(count + 1, np.int64)
    for index, entry in enumerate(entries):
        buckets[index] = (entry.hash >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)
        places[buckets[index] + 1] += 1
    ordered, places = np.empty_like(entries), np.cumsum(places)
    for index, bucket in enumerate(buckets):
        ordered[places[bucket]] = entries[index]
        places[bucket] += 1
    return ordered, places[:-1]


@njit(cache=True, nogil=True)
def _merge_equal(entries: np.ndarray, order: np.ndarray) -> np.ndarray:
    merged, size = np.empty_like(entries), 0
    for index in order:
        entry, twin = entries[index], size - 1
        while (
            twin >= 0 and merged[twin].hash == entry.hash and merged[twin].stratum != entry.stratum
        ):
            twin -= 1
        if twin >= 0 and merged[twin].hash == entry.hash:
            merged[twin].row = min(merged[twin].row, entry.row)
            merged[twin]["count"] += entry["count"]
        else:
            merged[size] = entry
            size += 1
    return merged[:size]


@njit(cache=True, nogil=True)
def _choose(entries: np.ndarray, left: np.ndarray, fates: np.ndarray) -> np.ndarray:
    chosen = np.empty(len(entries), np.bool_)
    for index, entry in enumerate(entries):
        chosen[index] = left[entry.stratum] > 0
        left[entry.stratum] -= 1
        fates[entry.row] = CHOSEN if chosen[index] else SPARE
    return chosen
