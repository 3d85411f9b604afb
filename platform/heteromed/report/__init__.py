"""One self-contained HTML page on the data, the models and the evidence for them."""

from heteromed.report.page import Options, render

__all__ = ["Options", "render"]
