"""The graph's vocabulary and every Cypher statement."""
