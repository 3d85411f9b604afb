"""For analysts: the Browser guide, the object view for notebooks, and exports."""
