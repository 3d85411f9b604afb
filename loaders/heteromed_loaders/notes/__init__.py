"""Symptoms from clinical text. The text itself is never stored."""
