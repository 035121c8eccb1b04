"""One reader per file format. Every reader returns a `CellGrid`."""
