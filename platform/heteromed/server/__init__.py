"""The managed Neo4j: one server for each home folder, with no Docker and no system Java."""
