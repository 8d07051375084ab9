"""Progress on long work: a bar on a terminal, and an occasional line in a log file."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(description: str, total: float | None, unit: str, **options: Any) -> Any:
    """A bar that appears only once the work has taken a while."""
    on_terminal = sys.stderr.isatty()
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        delay=1 if on_terminal else 15,
        mininterval=0.2 if on_terminal else 15,
        maxinterval=60,
        leave=not on_terminal,
        **options,
    )
