"""Ingest: each file becomes a part of typed rows, and the parts together become a dataset."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from floodwatch.config.schema import Data
from floodwatch.engine.executor import Executor
from floodwatch.engine.store import Artifact, Jobs, Record, Step, Store
from floodwatch.errors import UserError, name_some, suggest
from floodwatch.tables.cells import folded
from floodwatch.tables.columns import Column, columns_of, labelling_of
from floodwatch.tables.conversion import Converter, Tally, too_many_classes
from floodwatch.tables.files import SourceFile, find_files
from floodwatch.tables.labels import unify_labels
from floodwatch.tables.layout import Role
from floodwatch.tables.layouts import LAYOUTS
from floodwatch.tables.limits import MAX_CLASSES
from floodwatch.tables.recognition import OWN, find_name
from floodwatch.tables.roles import Profile, infer_column, profile_columns
from floodwatch.tables.shape import Shape, UnknownTableError, read_shape

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SurveyFile(Step):
    """A file's header and format. It is stored, so that a rerun need not open the file."""

    kind = "surveys"
    file: SourceFile
    name: str
    hints: tuple[str | None, ...]
    data: Data = field(compare=False)

    def build(self, folder: Path) -> Record:
        try:
            return {"shape": asdict(read_shape(self.file, self.data))}
        except UnknownTableError as error:
            return {"unknown": [error.message, error.width]}


@dataclass(frozen=True)
class ProfileFile(Step):
    kind = "profiles"
    file: SourceFile
    shape: Shape
    threads: int = field(default=1, compare=False)
    advance: Callable[[int], object] = field(default=int, compare=False)

    def build(self, folder: Path) -> Record:
        profiles = profile_columns(self.file, self.shape, self.threads, self.advance)
        return {"columns": dict(zip(self.shape.names, map(asdict, profiles), strict=True))}


@dataclass(frozen=True)
class ConvertFile(Step):
    kind, result_collection = "readings", "parts"
    converter: Converter
    max_bad_share: float = field(compare=False)
    threads: int = field(default=1, compare=False)
    advance: Callable[[int], object] = field(default=int, compare=False)

    def build(self, folder: Path) -> Record:
        tally = self.converter.write(folder, self.max_bad_share, self.threads, self.advance)
        return vars(tally) | {
            "columns": [asdict(column) for column in self.converter.columns],
            "labelled_by_path": bool(self.converter.labelling.fixed),
        }


@dataclass(frozen=True)
class JoinParts(Step):
    kind = "datasets"
    name: str
    layout: str | None
    parts: tuple[tuple[str, Artifact], ...]  # With the name of each one's file.
    benign: str | None
    skipped: tuple[str, ...] = ()
    simulated: bool = False
    mixed: bool = False  # Its benign rows are real, and its attacks simulated.
    # Simulated rows that models learn from beside the dataset's own, and that are never scored.
    extra_training: Artifact | None = None
    # What tells it from other data of the same name and size, where its rows cannot.
    origin: Record = field(default_factory=dict, compare=False)

    def options(self) -> Record:
        return self.origin

    def build(self, folder: Path) -> Record:
        counts = self._total("labels")
        if not counts:
            raise UserError(f"{name_some(name for name, _ in self.parts)}: there is no usable row.")
        labels = unify_labels(counts, LAYOUTS.get(self.layout or ""), self.benign)
        classes: Counter[str] = Counter()
        categories: Counter[str] = Counter()
        for text, label in labels.items():
            classes[label.name] += counts[text]
            categories[label.category] += counts[text]
        if len(classes) > MAX_CLASSES:
            raise too_many_classes(self.name)
        parts = [(name, part) for name, part in self.parts if part.record["labels"]]
        dropped = self._total("dropped")
        return {
            "dataset": self.name,
            "layout": self.layout or OWN,
            "simulated": self.simulated,
            "mixed": self.mixed,
            "extra_training": self.extra_training and self.extra_training.name,
            "rows_read": counts.total() + dropped.total(),
            "rows_kept": counts.total(),
            "rows_dropped": dropped,
            "classes": dict(classes.most_common()),
            "categories": dict(categories.most_common()),
            "missing_cells": self._total("missing"),
            "files_skipped": self.skipped,
            "rejects": [
                [name, *row] for name, part in self.parts for row in part.record["rejects"]
            ],
            "labels": {text: asdict(label) for text, label in labels.items()},
            "columns": [asdict(column) for column in _shared_columns([part for _, part in parts])],
            "parts": [[name, part.name] for name, part in parts],
        }

    def _total(self, key: str) -> Counter[str]:
        return sum((Counter(part.record[key]) for _, part in self.parts), Counter())


def columns_in(record: Record) -> list[Column]:
    return [Column(**column | {"role": Role(column["role"])}) for column in record["columns"]]


def ingest_files(store: Store, name: str, path: str, data: Data, executor: Executor) -> Artifact:
    """The dataset in a file, folder or glob. Files that were converted before are not read again."""
    shapes, skipped = _flow_tables(store, find_files(path, store.credentials), data, executor)
    layout = _common_layout(shapes)
    _check_roles(shapes, data)
    inferred = {} if layout else _infer_columns(store, shapes, executor)
    steps = [
        ConvertFile(
            Converter(
                file, shape, columns_of(shape, data, inferred), labelling_of(file, shape, data)
            ),
            data.max_bad_share,
        )
        for file, shape in shapes
    ]
    files = [file for file, _ in shapes]
    parts = read_parts(store, name, files, steps, executor)
    for file, record in zip(files, (part.record for _, part in parts), strict=True):
        tally = Tally(
            Counter(record["labels"]), Counter(record["dropped"]), rejects=record["rejects"]
        )
        tally.check(file, data.max_bad_share)
    origin = {"roles": sorted(map(list, data.roles.items())), "layout": data.layout}
    return store.ensure(JoinParts(name, layout, parts, data.benign, skipped, origin=origin))


def read_parts(
    store: Store, name: str, files: list[SourceFile], steps: Sequence[Step], executor: Executor
) -> tuple[tuple[str, Artifact], ...]:
    """Each file's name, and its part."""
    for reading in map(store.locate, steps):
        if reading.exists() and not reading.linked("result").exists():
            reading.remove()  # Its rows were damaged, so the file is read again.
    readings = _read(f"Reading {name}", store.jobs(steps), files, executor)
    return tuple(
        (file.name, reading.linked("result")) for file, reading in zip(files, readings, strict=True)
    )


def _read(
    description: str, jobs: Jobs, files: list[SourceFile], executor: Executor
) -> list[Artifact]:
    are_local = any(file.is_local for file in files)
    return executor.read_files(description, jobs, [file.size for file in files], are_local)


def _flow_tables(
    store: Store, files: list[SourceFile], data: Data, executor: Executor
) -> tuple[list[tuple[SourceFile, Shape]], tuple[str, ...]]:
    """The shape of each flow table, and the names of the notes and lists that lie among them."""
    hints = data.label, data.layout, data.encoding, data.decimal
    steps = [SurveyFile(file, file.name, hints, data) for file in files]
    surveys = _read("Looking at files", store.jobs(steps), files, executor)
    shapes, unknown = [], {}
    for file, survey in zip(files, surveys, strict=True):
        if stored := survey.record.get("shape"):
            lists = {key: tuple(stored[key]) for key in ("names", "with_other_decimal")}
            shapes.append((file, Shape(**stored | lists)))
        else:
            unknown[file.name] = UnknownTableError(*survey.record["unknown"])
    skipped = [file.name for file, shape in shapes if _lists_columns(shape, shapes)]
    shapes = [(file, shape) for file, shape in shapes if file.name not in skipped]
    narrowest = min((len(shape.names) for _, shape in shapes), default=0)
    for problem in unknown.values():
        if 2 * problem.width >= narrowest:
            raise problem
    for name in (*skipped, *unknown):
        log.warning("Skipped %s, which is not a flow table.", name)
    # Files of one's own may spell a column differently; the first file's spelling holds.
    first = {folded(name): name for name in reversed(shapes[0][1].names)}
    for index, (file, shape) in enumerate(shapes[1:], 1):
        names = tuple(first.get(folded(name), name) for name in shape.names)
        if shape.layout is None and len(set(names)) == len(names):
            shapes[index] = file, replace(shape, names=names)
    return shapes, (*skipped, *unknown)


def _lists_columns(shape: Shape, shapes: list[tuple[SourceFile, Shape]]) -> bool:
    """Whether the file is a list of the dataset's columns, and not a table of flows."""
    widest = max((other.names for _, other in shapes), key=len)
    shared = set(map(folded, shape.names)) & set(map(folded, widest))
    is_narrow = 2 * len(shape.names) < len(widest)
    return shape.layout is None and shape.lines_before_rows > 1 and is_narrow and len(shared) == 1


def _common_layout(shapes: list[tuple[SourceFile, Shape]]) -> str | None:
    examples = {shape.layout: file.name for file, shape in reversed(shapes)}
    if len(examples) > 1:
        listed = "; ".join(f"{name} is {layout or OWN}" for layout, name in examples.items())
        raise UserError(
            f"data.path mixes layouts, whose columns mean different things and are never pooled: "
            f"{listed}. Narrow the path, or name each under `datasets`."
        )
    return next(iter(examples))


def _check_roles(shapes: list[tuple[SourceFile, Shape]], data: Data) -> None:
    names = dict.fromkeys(name for _, shape in shapes for name in shape.names)
    for wanted in data.roles:
        if find_name(wanted, names) is None:
            raise UserError(f"data.roles: there is no column {wanted!r}. {suggest(wanted, names)}")


def _infer_columns(
    store: Store, shapes: list[tuple[SourceFile, Shape]], executor: Executor
) -> Mapping[str, Column]:
    totals: dict[str, Profile] = {}
    steps, files = [ProfileFile(*shape) for shape in shapes], [file for file, _ in shapes]
    for artifact in _read("Profiling", store.jobs(steps), files, executor):
        for name, profile in artifact.record["columns"].items():
            totals.setdefault(name, Profile()).add(Profile(**profile))
    return {name: infer_column(name, profile) for name, profile in totals.items()}


def _shared_columns(parts: list[Artifact]) -> list[Column]:
    """The files' columns. One that some lack is excluded, as it would reveal a row's file."""
    by_part = [{column.name: column for column in columns_in(part.record)} for part in parts]
    every = {name: column for columns in by_part for name, column in columns.items()}
    for name, column in every.items():
        if column.stored and not all(name in columns for columns in by_part):
            every[name] = Column(
                name, Role.IDENTIFIER, column.declared, "is missing from some of the files"
            )
    return list(every.values())
