"""Limits on input. Each lies far above the published datasets, and is checked while reading."""

MAX_COLUMNS = 2_000
MAX_LINE_BYTES = 1 << 20
MAX_CLASSES = 500
# A compressed file may unpack to this many times its size, or to FREE_UNPACKED_BYTES if more.
MAX_UNPACK_RATIO = 200
FREE_UNPACKED_BYTES = 256 << 20


def unpacks_too_far(unpacked_bytes: int, packed_bytes: int) -> bool:
    return unpacked_bytes > max(FREE_UNPACKED_BYTES, MAX_UNPACK_RATIO * packed_bytes)


UNPACK_ADVICE = (
    f"unpacks to over {MAX_UNPACK_RATIO} times its size, which is the limit. "
    "If it is a real table, save it as plain CSV."
)
