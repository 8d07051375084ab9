"""The error for mistakes that the user can mend."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

import click


class UserError(click.ClickException):
    """Names the file, line or setting and what to do. It prints without a traceback."""

    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


def without_secrets(text: str) -> str:
    """The text with any password or token removed from its URLs."""
    return re.sub(r"(://\S*?)\?\S+=\S+", r"\1", re.sub(r"://[^/\s]*@", "://", text))


def name_some(names: Iterable[object], most: int = 8) -> str:
    """List the first few names, and count the rest."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggest(word: str, choices: Iterable[str]) -> str:
    """Say which choice was probably meant, and what the choices are."""
    known = list(choices)
    close = get_close_matches(word, known, n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    return f"{hint}Choices: {name_some(known, 20)}."


def check_format(what: str, found: int, supported: int) -> None:
    if found > supported:
        raise UserError(
            f"{what} has format version {found}, and this floodwatch reads up to {supported}. "
            "Upgrade floodwatch to open it."
        )
