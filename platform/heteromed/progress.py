"""Progress on standard error."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("heteromed")


@contextmanager
def progress(doing: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances a bar in a terminal or a notebook. Elsewhere one line is logged."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        log.info("%s.", doing)
        yield lambda amount: None
        return
    with Progress(console=console, transient=True) as bars:
        task = bars.add_task(doing, total=total)
        yield lambda amount: bars.advance(task, amount)
