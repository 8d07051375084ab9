"""Work through a stream on several threads, and hold only a few of its items at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat, takewhile
from typing import Any, TypeVar

Item = TypeVar("Item")


def in_order(work: Callable[[Any], Item], items: Iterable[Any], threads: int) -> Iterator[Item]:
    """A parallel map. `work` must release the GIL."""
    return map(work, items) if threads == 1 else _mapped(work, items, threads, threads + 1)


def read_ahead(items: Iterator[Item], count: int = 2) -> Iterator[Item]:
    """The next items are made on another thread, while the last one is in use."""
    ahead: Iterator[Any] = _mapped(lambda _: next(items, None), repeat(None), 1, count)
    return takewhile(lambda item: item is not None, ahead)


def _mapped(
    work: Callable[[Any], Item], items: Iterable[Any], threads: int, ahead: int
) -> Iterator[Item]:
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Item]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
