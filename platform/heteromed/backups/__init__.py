"""Backups of the whole graph, through Cypher.

Unlike Neo4j's own dump, they need no pause, work with any server, and carry no remains of deleted records.
"""
