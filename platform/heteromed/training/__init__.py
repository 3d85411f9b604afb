"""Arrays in, a ranker out. Nothing here knows Neo4j, so it also runs on a GPU machine without one."""

import os

# Read when torch loads. By default its idle threads spin so long that a busy machine trains ten times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")

from heteromed.training.loop import fit, refuse_unused, usable_device

__all__ = ["fit", "refuse_unused", "usable_device"]
