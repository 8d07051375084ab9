"""Find the artifacts whose files are not as they were written, and remove them to be built again.

Reading a whole store would take longer than a rerun does. So each artifact's files are noted by
size and time of change, and only those that differ from the note are read.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyarrow.parquet as pq
import safetensors

from floodwatch.engine.fingerprint import checksum, fingerprint
from floodwatch.engine.store import DRAFTS, RECORD, Artifact, DamageError, Store
from floodwatch.errors import UserError
from floodwatch.files.filesystems import stamp_of, to_json, write_whole

log = logging.getLogger(__name__)

_NOTES = "verified.json"


@contextmanager
def verified(store: Store) -> Iterator[None]:
    """Check the store before some work, and note what that work adds to it."""
    notes, before = _read_notes(store), _files_by_artifact(store)
    sound = {}
    for name, files in before.items():
        stamp = fingerprint(files)
        if notes.get(name) == stamp or _is_sound(Artifact(store, name), files):
            sound[name] = stamp
    try:
        yield
    finally:
        with suppress(Exception):  # Without the notes, the next run only checks more.
            added = _files_by_artifact(store).items()
            sound = {name: sound.get(name) or fingerprint(files) for name, files in added}
            if sound != notes:
                write_whole(store.filesystem, {f"{store.root}/{_NOTES}": to_json(sound)})


def _read_notes(store: Store) -> dict[str, str]:
    with suppress(FileNotFoundError, ValueError, TypeError):
        return dict(json.loads(store.filesystem.cat_file(f"{store.root}/{_NOTES}")))
    return {}


def _files_by_artifact(store: Store) -> dict[str, dict[str, str]]:
    """The stamp of each file of each finished artifact."""
    files = store.files()
    found: dict[str, dict[str, str]] = {
        path.removesuffix(f"/{RECORD}"): {}
        for path in files
        if path.endswith(f"/{RECORD}") and not path.startswith(DRAFTS)
    }
    for path, info in files.items():
        folder, _, file = path.rpartition("/")
        # On an object store, the files lie one folder below their record.
        name = folder if folder in found else folder.rpartition("/")[0]
        if name in found:
            found[name][file] = stamp_of(info)
    return found


def _is_sound(artifact: Artifact, files: dict[str, str]) -> bool:
    try:
        for file in artifact.record.get("checksums", set(files) - {RECORD}):
            if not _is_intact(artifact, file):
                raise artifact.damaged(file)
    except DamageError:
        log.warning("%s was damaged. It is built again when a run needs it.", artifact.path)
        return False
    except UserError:
        pass  # A newer format is refused where it is used.
    return True


def _is_intact(artifact: Artifact, file: str) -> bool:
    try:
        with artifact.store.filesystem.open(artifact.path_of(file), "rb") as stream:
            if "checksums" in artifact.record:
                return checksum(stream) == artifact.record["checksums"][file]
            # Version 0.1 stored no checksums, so only a file's structure can show damage.
            if file.endswith(".parquet"):
                pq.ParquetFile(stream).scan_contents()
            elif file.endswith(".safetensors"):
                arrays = dict(safetensors.deserialize(stream.read()))
                if "header" in arrays:  # A model describes itself in JSON.
                    json.loads(bytes(arrays["header"]["data"]))
    except (FileNotFoundError, ValueError, safetensors.SafetensorError):
        return False
    except OSError as error:
        if "thrift" in str(error) or "Corrupt" in str(error):  # How Parquet reports a bad page.
            return False
        raise
    return True
