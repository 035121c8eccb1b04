"""Parsed tables: their schema, their sources, formulas, and new rows coerced to a schema."""
