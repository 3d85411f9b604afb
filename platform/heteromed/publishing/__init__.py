"""Models in the graph. Each is immutable, has its own property names, and appears all at once."""
