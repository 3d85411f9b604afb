"""Many stays at once: predictions, and how good they are."""
