"""Reduced records to Neo4j, for all sources."""

from heteromed_loaders.writer.plan import Plan, plan_load
from heteromed_loaders.writer.write import write_plan

__all__ = ["Plan", "plan_load", "write_plan"]
