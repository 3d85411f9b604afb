"""Keep the server's cores busy from a few client threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# OpenGDS allows no more than four.
CONCURRENCY = min(max(os.cpu_count() or 1, 2), 4)


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results in order. Items are drawn only just ahead of need, and none after a failure."""
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(CONCURRENCY)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * CONCURRENCY:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
