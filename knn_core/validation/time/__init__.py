"""The timestamps of a table's rows, and detection of drift over time."""
