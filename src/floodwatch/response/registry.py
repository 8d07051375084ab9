"""The sinks that `floodwatch detect --send URL` can name, by the URL's scheme."""

from floodwatch.detection.watch import Sink
from floodwatch.errors import UserError, suggest, without_secrets
from floodwatch.plugins import load
from floodwatch.response.background import Background

# Each is a class that takes the URL, and has the methods of `Sink`.
SINKS = {
    "file": "floodwatch.response.json_file.JsonFile",
}


def open_sink(url: str) -> Sink:
    scheme, separator, _ = url.partition("://")
    if not separator or scheme not in SINKS:
        choices = [f"{name}://" for name in SINKS]
        raise UserError(
            f"--send: {url} starts with no known scheme. {suggest(f'{scheme}://', choices)}"
        )
    return Background(load(SINKS[scheme])(url), without_secrets(url))
