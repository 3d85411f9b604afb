"""Progress on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("heteromed")


@contextmanager
def progress(doing: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances a bar in a terminal or a notebook. Elsewhere one line is logged."""
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        log.info("%s.", doing)
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, quiet=log.level > logging.INFO)
    with Progress(console=console, transient=True) as bars:
        task = bars.add_task(doing, total=total)
        yield lambda amount: bars.advance(task, amount)


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the remarks of inner steps, such as the many fits of an experiment."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
