"""What every fit shares: its seed, and keeping the best epoch until validation stops gaining."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch


class Stopper[T]:
    best: T

    def __init__(self, patience: int, least_gain: float) -> None:
        """A smaller gain than `least_gain` is kept, but counts against the patience."""
        self._patience, self._least_gain = patience, least_gain
        self._merit, self._waited = -math.inf, 0

    def is_done(self, merit: float, candidate: T) -> bool:
        self._waited = 0 if merit > self._merit + self._least_gain else self._waited + 1
        if merit > self._merit:
            self._merit, self.best = merit, candidate
        return self._waited >= self._patience


@contextmanager
def repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for this fit alone."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        # Decayed weights reach denormal floats, which are many times slower.
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
