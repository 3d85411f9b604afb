"""Arrays in, a ranker out. Nothing here knows Neo4j, so it also runs on a GPU machine without one."""

from heteromed.training.loop import fit, refuse_unused, usable_device

__all__ = ["fit", "refuse_unused", "usable_device"]
