"""From Arrow columns to the numbers that models see."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from floodwatch.inference.categories import category_code
from floodwatch.tables.cells import to_categories, to_numbers


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type)


def numbers_of(column: pa.ChunkedArray) -> np.ndarray:
    """The column at its stored precision, with categories as their codes."""
    if not is_text(column):
        return column.to_numpy()
    encoded = column.combine_chunks().dictionary_encode()
    codes = [category_code(text) for text in encoded.dictionary.to_pylist()]
    return np.array([*codes, np.nan], np.float32)[encoded.indices.fill_null(-1).to_numpy()]


def matrix_of_cells(
    columns: Sequence[pa.ChunkedArray], are_text: Sequence[bool], decimal_marks: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Raw cells as ingest would read them; and which cells are text where a number should be."""
    values = np.empty((len(columns[0]), len(columns)), np.float32)
    unreadable = np.zeros(values.shape, bool)
    for index, cells in enumerate(columns):
        if are_text[index]:
            values[:, index] = numbers_of(pa.chunked_array([to_categories(cells)]))
        else:
            with np.errstate(over="ignore"):  # A model takes an infinite value for a missing one.
                values[:, index], unreadable[:, index] = to_numbers(cells, decimal_marks[index])
    return values, unreadable


def to_matrix(table: pa.Table, names: Sequence[str]) -> np.ndarray:
    matrix = np.empty((len(table), len(names)), np.float32)
    for index, name in enumerate(names):
        matrix[:, index] = numbers_of(table[name])
    return matrix
