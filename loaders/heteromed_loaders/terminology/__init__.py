"""Code systems: how their codes are spelled, what they are called, and where they sit."""
