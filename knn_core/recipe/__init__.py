"""Immutable, JSON-serializable configuration: every parameter that affects a result."""
