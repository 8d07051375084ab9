"""The number that stands for a text cell in the rows that a model takes."""

import unicodedata
import zlib


def category_code(text: str) -> int:
    """A hash of the text that float32 holds exactly. It needs no vocabulary, so nothing is fitted."""
    return (
        zlib.crc32(unicodedata.normalize("NFKC", text).casefold().rstrip(".").encode()) & 0xFFFFFF
    )
