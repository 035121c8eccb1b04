"""Persistence: the .knnlab format, its migrations, and autosaves."""
