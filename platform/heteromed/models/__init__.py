"""What a model is made from and what it is, as plain arrays. Nothing here knows Neo4j or torch."""
