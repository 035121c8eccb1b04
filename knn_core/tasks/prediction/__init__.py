"""Predictions and their explanations: neighbours, reasons, what-if scenarios and call lists."""
