"""What a source file holds and how it is written. An unchanged file is not read for this again."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from floodwatch.compute.crew import Crew
from floodwatch.config.schema import Data
from floodwatch.sources.files import SourceFile
from floodwatch.sources.shape import Shape, UnknownTableError, read_shape
from floodwatch.storage.store import Record, Step, Store


@dataclass(frozen=True)
class SurveyFile(Step):
    kind = "surveys"
    file: SourceFile
    identity: tuple[str, ...]
    data: Data | None = field(compare=False)  # None for a capture, which has no shape.
    advance: Callable[[int], object] = field(default=int, compare=False)

    @classmethod
    def of(cls, file: SourceFile, data: Data | None) -> "SurveyFile":
        hints = data and (data.label, data.layout, data.encoding, data.decimal)
        return cls(file, (file.path, file.name, file.stamp, repr(hints)), data)

    def build(self, folder: Path) -> Record:
        try:
            shape = self.data and asdict(read_shape(self.file, self.data))
        except UnknownTableError as error:
            return {"unknown": [error.message, error.width]}
        return {"shape": shape, "digest": self.file.digest or self.file.read_digest(self.advance)}


def survey(
    store: Store, files: list[SourceFile], data: Data | None, crew: Crew
) -> list[tuple[SourceFile, Record]]:
    """Each file, now with its digest, and its survey."""
    steps = [SurveyFile.of(file, data) for file in files]
    found = crew.run_on_files("Checking files", store, steps, [file.size for file in files])
    return [
        (replace(file, digest=each.record.get("digest", "")), each.record)
        for file, each in zip(files, found, strict=True)
    ]


def shape_in(record: Record) -> Shape:
    if "unknown" in record:
        raise UnknownTableError(*record["unknown"])
    stored = record["shape"]
    return Shape(**stored | {key: tuple(stored[key]) for key in ("names", "with_other_decimal")})
