"""Plotly figures of computed results, one chart per module."""
