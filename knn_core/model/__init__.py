"""Fitted models: the neighbour index, predictions, intervals and decision thresholds."""
