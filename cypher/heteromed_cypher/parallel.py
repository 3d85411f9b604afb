"""Keep the server's cores busy from a few client threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

# One more than the cores, since each thread also spends time preparing its next statement.
_THREADS = min((os.cpu_count() or 1) + 1, 6)


def in_parallel[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results in order. Items are drawn only just ahead of need, and none after a failure."""
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(_THREADS)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def uninterrupted[R](work: Callable[[], R]) -> R:
    """Ctrl-C reaches only the main thread, so it takes effect once this work has ended."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()
