"""Print alerts on standard output."""

import json
from dataclasses import dataclass
from typing import Any

import click


@dataclass
class Terminal:
    as_json: bool
    with_events: bool  # Also print an alert as it opens.
    closed: int = 0

    def send(self, event: str, alert: dict[str, Any]) -> None:
        self.closed += event == "close"
        if self.with_events or event == "close":
            fields = alert | {"event": event} if self.with_events else alert
            click.echo(json.dumps(fields) if self.as_json else describe(fields))

    def close(self) -> None:
        pass


def describe(alert: dict[str, Any]) -> str:
    when = "{start} ongoing" if alert.get("event") == "open" else "{start} to {end}"
    what = (
        "{attack} on {target}: {packets:,} packets at {packets_per_second:,.0f}/s, confidence "
        "{confidence:.2f}"
    )
    return f"{when}  {what}".format(**alert) + f"; top sources {', '.join(alert['sources'])}"
