"""The category of a patient's next visit: classes, histories from the graph, stored forecasts and their evaluation."""
