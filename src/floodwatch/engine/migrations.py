"""Convert records of earlier releases as they are read. The stored files do not change."""

from typing import Any


def migrated(record: dict[str, Any]) -> dict[str, Any]:
    is_of_first_release = "checksums" not in record
    # In version 0.1, `time` cut each label by itself.
    if is_of_first_release and record.get("about", {}).get("split") == "time":
        record["about"]["split"] = "time_per_label"
    return record
