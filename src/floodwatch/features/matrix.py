"""From Arrow columns to the numbers that models see."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from floodwatch.features.rows import category_code


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type)


def numbers_of(column: pa.ChunkedArray) -> np.ndarray:
    """The column at its stored precision, with categories as their codes."""
    if not is_text(column):
        return column.to_numpy()
    encoded = column.combine_chunks().dictionary_encode()
    codes = [category_code(text) for text in encoded.dictionary.to_pylist()]
    return np.array([*codes, np.nan], np.float32)[encoded.indices.fill_null(-1).to_numpy()]


def to_matrix(table: pa.Table, names: Sequence[str]) -> np.ndarray:
    matrix = np.empty((len(table), len(names)), np.float32)
    for index, name in enumerate(names):
        matrix[:, index] = numbers_of(table[name])
    return matrix
