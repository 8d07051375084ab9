"""Follow the quotes of CSV text, as Python's `csv` module does with `skipinitialspace`.

Counting quotes is not enough: one in the middle of a cell, as in `5" disk`, opens nothing.
"""

import numpy as np
from numba import njit

_QUOTE, _SPACE, _LINE_FEED, _RETURN = b'" \n\r'


def row_ends(text: bytes | bytearray, delimiter: str) -> tuple[np.ndarray, np.ndarray]:
    """Just past each line end that is not inside a quoted cell; and the lines up to there."""
    ends, lines, _ = _scan(np.frombuffer(text, np.uint8), ord(delimiter))
    return ends, lines


def without_spaces_before_quotes(text: bytearray, delimiter: str) -> bytearray:
    """In `1, "a, b"` the quotes still enclose one cell. Arrow would take them for its text."""
    if b' "' not in text:
        return text
    characters = np.frombuffer(text, np.uint8)
    is_padding = _scan(characters, ord(delimiter))[2]
    return bytearray(characters[~is_padding].data) if is_padding.any() else text


@njit(cache=True, nogil=True)
def _scan(text: np.ndarray, delimiter: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = ((text == _LINE_FEED) | (text == _RETURN)).sum()
    ends, lines = np.empty(most, np.int64), np.empty(most, np.int64)
    is_padding = np.zeros(len(text), np.bool_)
    rows = line = cell_start = 0
    is_blank, is_quoted, just_closed = True, False, False
    for at, character in enumerate(text):
        is_half_of_a_pair = (
            character == _RETURN and at + 1 < len(text) and text[at + 1] == _LINE_FEED
        )
        ends_line = character in (_LINE_FEED, _RETURN) and not is_half_of_a_pair
        line += ends_line
        if is_quoted:
            is_quoted, just_closed = character != _QUOTE, character == _QUOTE
        elif character == _QUOTE and (is_blank or just_closed):  # Two quotes stand for one.
            if is_blank:
                is_padding[cell_start:at] = True
            is_blank, is_quoted = False, True
        elif character == delimiter or ends_line:
            is_blank, just_closed, cell_start = True, False, at + 1
            if ends_line:
                ends[rows], lines[rows] = at + 1, line
                rows += 1
        else:
            is_blank, just_closed = is_blank and character == _SPACE, False
    return ends[:rows], lines[:rows], is_padding
