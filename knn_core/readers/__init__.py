"""File reading in three stages: decode the format, detect the layout, parse the cells."""
