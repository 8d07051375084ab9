"""Label the rows of flow tables, whose columns are matched to the model's by name."""

import csv
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO, Any

import numpy as np

from floodwatch.config.defaults import default_section
from floodwatch.errors import UserError, name_some
from floodwatch.inference.detector_folder import SavedDetector
from floodwatch.ml.matrix import matrix_of_cells
from floodwatch.tables.cells import as_text
from floodwatch.tables.files import SourceFile, find_files
from floodwatch.tables.reader import Block, is_row, read_blocks
from floodwatch.tables.recognition import find_name
from floodwatch.tables.shape import Shape, read_shape

UNREADABLE = "unreadable"


def print_labels(
    detector: SavedDetector, inputs: Sequence[str], as_json: bool, output: IO[str]
) -> str:
    """Print a line for each row, and return a summary."""
    files = [(file, *_columns_of(file, detector)) for path in inputs for file in find_files(path)]
    writer, counts = csv.writer(output, lineterminator="\n"), Counter[str | None]()
    header = ("file", "line", "label", "confidence")
    if not as_json:
        writer.writerow(header)
    for file, shape, names in files:
        for line, label, confidence in _labelled(file, shape, names, detector):
            counts[label] += 1
            if as_json:
                output.write(
                    json.dumps(dict(zip(header, (file.name, line, label, confidence), strict=True)))
                    + "\n"
                )
            else:
                writer.writerow([as_text(file.name), line, as_text(label), confidence])
    if counts.total() == counts[None]:
        raise UserError(f"{name_some(inputs)}: there is no row that can be read.")
    listed = (f"{count:,} {label or UNREADABLE}" for label, count in counts.most_common())
    return f"{counts.total():,} rows: {name_some(listed, 20)}."


def _columns_of(file: SourceFile, detector: SavedDetector) -> tuple[Shape, list[str]]:
    wanted = detector.model.columns
    try:
        shape = read_shape(file, default_section("data", label=wanted[0]))
    except UserError as error:
        raise UserError(error.message.replace("data.label: ", "")) from None
    if detector.layout and shape.layout and shape.layout != detector.layout:
        raise UserError(
            f"{file.name} is a {shape.layout} table, and this detector was trained on {detector.layout}, "
            "whose columns mean other things."
        )
    names = [find_name(name, shape.names) for name in wanted]
    if lacking := [name for name, found in zip(wanted, names, strict=True) if found is None]:
        raise UserError(
            f"{file.name} lacks columns that this detector needs: {name_some(lacking)}."
        )
    return shape, [str(name) for name in names]


def _labelled(
    file: SourceFile, shape: Shape, names: list[str], detector: SavedDetector
) -> Iterator[tuple[Any, ...]]:
    """Label each block of rows. A row that cannot be read gets no label."""
    is_text = [name in detector.categories for name in detector.model.columns]
    numeric = [name for name, text in zip(names, is_text, strict=True) if not text]
    first_line = shape.lines_before_rows + 1
    judge = partial(_judged, shape=shape, names=names, is_text=is_text, detector=detector)
    for rows, line_count in read_blocks(file, shape, dict.fromkeys(names), numeric, judge):
        yield from ((first_line + line, label, confidence) for line, label, confidence in rows)
        first_line += line_count


def _judged(
    block: Block, shape: Shape, names: list[str], is_text: list[bool], detector: SavedDetector
) -> tuple[list[Any], int]:
    cells = [block.cells[name] for name in names]
    values, unreadable = matrix_of_cells(cells, is_text, list(map(shape.decimal_of, names)))
    bad = unreadable.any(axis=1) | np.isnan(values).all(axis=1)
    classes, confidences = detector.judge(values)
    labels = np.array(detector.model.classes)[classes[~bad]].tolist()
    rows = list(
        zip(block.lines[~bad].tolist(), labels, confidences[~bad].round(4).tolist(), strict=True)
    )
    texts = block.text.splitlines() if bad.any() else []
    others = [
        *block.misfits,
        *((line, texts[line].decode() if texts else "?") for line in block.lines[bad].tolist()),
    ]
    return sorted(
        rows + [(line, None, None) for line, text in others if is_row(text, shape)]
    ), block.line_count
