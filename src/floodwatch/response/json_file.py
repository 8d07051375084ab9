"""`--send file://PATH`: add a line of JSON to a file for each event."""

import json
from pathlib import Path
from typing import Any

from floodwatch.errors import UserError
from floodwatch.traffic.sources import holds_packets


class JsonFile:
    def __init__(self, url: str) -> None:
        path = Path(url.partition("://")[2])
        if path.is_file() and holds_packets(str(path)):
            raise UserError(f"--send: {path} is a capture. Name another file.")
        try:
            self._file = path.open("a", encoding="utf-8")
        except OSError as error:
            raise UserError(f"--send: {path} cannot be written: {error.strerror}.") from None

    def send(self, event: str, alert: dict[str, Any]) -> None:
        print(json.dumps(alert | {"event": event}), file=self._file, flush=True)

    def close(self) -> None:
        self._file.close()
