"""The number that stands for a text cell in the rows that a model takes."""

import unicodedata
import zlib


def category_code(text: str) -> int:
    """A number that float32 holds exactly. It needs no vocabulary, so it sees no other row."""
    return (
        zlib.crc32(unicodedata.normalize("NFKC", text).casefold().rstrip(".").encode()) & 0xFFFFFF
    )
